"""What the other homes of a shared store need from it."""

from collections.abc import Collection
from dataclasses import dataclass, field

from scan2part_core.base.errors import InputError, some
from scan2part_core.dataset import point_set
from scan2part_core.store.artifacts import Store
from scan2part_core.store.homes import Homes, Member
from scan2part_core.store.versions import Versions


@dataclass
class OtherHome:
    id: str
    path: str
    needs: set[str] = field(default_factory=set)  # ids of versions and point sets


def other_homes(store: Store, forget: Collection[str] = ()) -> list[OtherHome]:
    """A home needs what it holds, and what it has built since it last ran `gc`. Those in `forget` are left out."""
    assert store.home
    own_id, versions, homes = store.home.identity(store).id, Versions(store), Homes(store)
    members = homes.members()
    others = {id: OtherHome(id, member.path) for id, member in members.items() if not member.forgotten}
    for entry in versions.log():
        member = members.get(entry.home_id, Member(""))
        if entry.home_id in (own_id, "") or entry.number <= member.reviewed:
            continue
        if publication := versions.publication(entry):
            other = others.setdefault(entry.home_id, OtherHome(entry.home_id, publication.home))
            other.needs.add(publication.version)
        elif member.path not in forget:
            cause = f"this record of a build is corrupt, so what the home {member.path} needs is not known"
            raise InputError(store.locate(f"{entry.name}.json"), cause, "build and run `gc --remove` in that home")
    point_sets = filter(None, map(store.record, store.names(point_set.SETS)))
    made_from = {record.name.rpartition("-")[2]: record.meta.get("version", "") for record in point_sets}
    for id, dataset in homes.holds():
        others.setdefault(id, OtherHome(id, id)).needs.add(made_from.get(dataset) or dataset)
    others.pop(own_id, None)
    paths = sorted({other.path for other in others.values()})
    if unknown := [path for path in forget if path not in paths]:
        fix = f"name one of these: {some(paths)}" if paths else "leave out --forget"
        raise InputError(store.url, f"it keeps nothing for a home {unknown[0]}", fix)
    return [other for other in others.values() if other.path not in forget]
