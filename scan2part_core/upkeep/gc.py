"""Removing the versions that nothing needs, and the artifacts that no other version uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from scan2part_core.base.errors import FormatError, InputError, InputErrors, error_context, some
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.dataset import point_set
from scan2part_core.dataset.version import Dataset
from scan2part_core.io.text import parse_json
from scan2part_core.store.artifacts import Damaged, Store
from scan2part_core.store.homes import Homes, Member
from scan2part_core.store.lock import writing
from scan2part_core.store.versions import Versions
from scan2part_core.upkeep.sharing import other_homes

_KINDS = ("tables", "surveys", "voxels", "vertices", "shapes", "libraries", "retrievals", *point_set.KINDS)
_ARTIFACT_OF_FILE = re.compile(
    r"(\w+/[\w-]+-[0-9a-f]{16}(?:\.zarr)?)(?:\.json|\.doubt|/.+)"
)  # other files are not ours


@dataclass(frozen=True)
class Garbage:
    kept: dict[str, list[str]]  # why each version stays
    versions: list[str]
    artifacts: dict[str, int]  # the bytes of each


def find_garbage(home: Home, forget: Collection[str] = ()) -> Garbage:
    """What `collect` would remove now. This changes nothing."""
    store = home.store()
    versions, stored = Versions(store), _stored(store)
    kept, others = _needed_here(home, versions), other_homes(store, forget)
    if others and not _takes_part(home, store):
        cause = f"this home only reads it; it is written by {some([other.path for other in others])}"
        raise InputError(store.url, cause, "run gc in that home; if it has moved here, build first")
    for other in others:
        for version in sorted(other.needs.intersection(stored)):
            kept.setdefault(version, []).append(f"home {other.path}")
    used: set[str] = set()
    for version, reasons in kept.items():
        try:
            used |= _artifacts(Dataset(store, version))
        except Damaged as fault:
            cause = f"{fault.cause}, so the files of version {version} ({', '.join(reasons)}) are not known"
            raise InputError(fault.file, cause, "restore it, build that version again, or stop keeping it") from None
    used |= point_set.kept_artifacts(store, {dataset for _, dataset in _trained_on(home)}, kept)
    unneeded = [version for version in stored if version not in kept]
    sizes = Counter[str]()
    for kind in _KINDS:
        for file, (size, _) in store.listing(kind).items():
            if (ours := _ARTIFACT_OF_FILE.fullmatch(file)) and ours[1] not in used:
                sizes[ours[1]] += size
    removable = set(sizes)
    if others:  # what belongs to no version may be another home's point set or unfinished build
        removable = set()
        for version in unneeded:
            with suppress(Damaged):
                removable |= _artifacts(Dataset(store, version))
    return Garbage(kept, unneeded, {name: size for name, size in sizes.items() if name in removable})


def collect(home: Home, progress: Progress = silent, forget: Collection[str] = ()) -> Garbage:
    """Wait for any build, then remove the garbage. Versions go first, so a kill leaves every listed one whole.

    `forget` names other homes, by path, that no longer exist: what only they needed is removed too.
    """
    store = home.store()
    if not _takes_part(home, store):
        find_garbage(home, forget)  # refuses a reader before the lock would list it as a writer
    with writing(home.path, store, progress, removing=True):
        garbage, versions, homes = find_garbage(home, forget), Versions(store), Homes(store)
        reviewed = max((entry.number for entry in versions.log()), default=0)
        needed = {  # a tag keeps its version for all homes, and only for as long as it exists
            version
            for version, reasons in _needed_here(home, versions).items()
            if not all(reason.startswith("tag ") for reason in reasons)
        }
        needed |= {dataset for _, dataset in _trained_on(home)}
        homes.settle(homes.join(), Member(str(home.path), reviewed), needed)
        for other in other_homes(store):
            if other.path in forget:
                homes.settle(other.id, Member(other.path, reviewed, forgotten=True), ())
        names = [*(f"versions/{version}" for version in garbage.versions), *garbage.artifacts]
        for done, name in enumerate(names, 1):
            store.remove(name)
            progress("Removing", done, len(names))
    return garbage


def _artifacts(dataset: Dataset) -> set[str]:
    return dataset.artifacts() | dataset.search_artifacts()


def _stored(store: Store) -> list[str]:
    """Corrupt versions too."""
    return re.findall(r"(?m)^versions/([0-9a-f]{12})$", "\n".join(store.names("versions")))


def _takes_part(home: Home, store: Store) -> bool:
    """Has this home built in the store, or written anything else to it?"""
    return home.identity(store).id in {*Homes(store).members(), *(entry.home_id for entry in Versions(store).log())}


def _needed_here(home: Home, versions: Versions) -> dict[str, list[str]]:
    """The versions that this home needs, with the reasons."""
    reasons = defaultdict[str, list[str]](list)
    if faults := versions.faults():
        raise InputErrors(faults)
    if latest := versions.latest():
        reasons[latest.version].append("latest")
    for tag, version in versions.tags().items():
        reasons[version].append(f"tag {tag}")
    for key, name in home.named_versions().items():
        reasons[versions.resolve(name)].append(key)
    stored = _stored(versions.store)
    for version in sorted(set(versions.ids()) - {publication.version for publication in versions.history()}):
        reasons[version].append("no record of its build")
    for model, dataset in dict.fromkeys(_trained_on(home)):
        if dataset in stored:
            reasons[dataset].append(f"model {model}")
    return dict(reasons)


def _trained_on(home: Home) -> Iterator[tuple[str, str]]:
    """Each model's name, with the id of each version or point set that it was trained or scored on."""
    for file in sorted([*home.models.glob("*/**/model.json"), *home.models.glob("*/**/scores/*.json")]):
        with error_context(file, "restore it or delete that model, so that gc knows which version it needs"):
            record = parse_json(file.read_bytes())
            if not isinstance(record, dict) or "dataset" not in record:
                raise FormatError("it names no dataset")
        yield file.relative_to(home.models).parts[0], str(record["dataset"])
