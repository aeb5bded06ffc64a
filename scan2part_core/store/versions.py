"""Versions are immutable manifests. Tags and the log of builds live beside them, and each home has its own latest."""

import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.store.artifacts import Damaged, Identity, Record, Store
from scan2part_core.store.homes import Homes

LATEST = "latest"


@dataclass(frozen=True)
class Manifest:
    """All that a version is. It holds no path, time or host, so its id is the same wherever it is built."""

    settings: dict[str, Any]  # the keys that shape the data
    sources: dict[str, str]  # a digest of what was read from each source
    tables: dict[str, str]  # the artifact of each table; the tables name the voxel stores and shapes
    taxonomy: dict[str, Any]
    simulated: bool
    scannet_labels: bool  # did the scans have label files?

    @property
    def id(self) -> str:
        return digest_values(asdict(self))[:12]


@dataclass(frozen=True)
class Publication:
    """One successful build."""

    version: str
    code: str  # the release and commit that ran
    home: str = ""
    run_id: str = ""  # Dagster's
    overrides: dict[str, Any] = field(default_factory=dict)  # where this run departed from the saved settings
    fingerprints: dict[str, str] = field(default_factory=dict)  # only format 1 has any
    warnings: list[str] = field(default_factory=list)  # the checks that failed without blocking
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


@dataclass(frozen=True)
class LogEntry:
    """Where a publication is stored, and which home made it."""

    name: str
    number: int
    home_id: str  # empty if a record of format 1 is corrupt
    format: int


def format_1_home_id(path: str) -> str:
    """Format 1 knew a home only by its path."""
    return digest_values(path)[:12]


class Versions:
    def __init__(self, store: Store) -> None:
        self.store = store

    def publish(self, manifest: Manifest, publication: Publication) -> bool:
        """Is the version new? Publications are only ever appended, so a kill cannot lose the latest."""
        if new := not self._manifest_record(publication.version):
            self.store.put(f"versions/{publication.version}", {}, asdict(manifest))
        self.add_build(publication)
        with suppress(Scan2PartError):  # settings that were broken meanwhile do not undo the build
            for name in self.store.home.named_versions().values() if self.store.home else ():
                Homes(self.store).hold(self.resolve(name))
        return new

    def add_build(self, publication: Publication) -> None:
        number = max((int(name[7:15]) for name in self._build_names()), default=0) + 1
        home_id = Homes(self.store).join() if self.store.home else format_1_home_id(publication.home)
        self.store.put(f"builds/{number:08}-{home_id}", {}, asdict(publication))

    def ids(self) -> list[str]:
        stored = (name.removeprefix("versions/") for name in self.store.names("versions"))
        return [version for version in stored if self._manifest_record(version)]

    def manifest(self, version: str) -> Manifest:
        if not (record := self._manifest_record(version)):
            raise Damaged(self.store.locate(f"versions/{version}.json"), "this record is missing or corrupt")
        if record.format == 1:  # it had only one transfer, and does not name it
            record.meta["settings"].setdefault("voxels", {})["transfer"] = "nearest"
        return Manifest(**record.meta)

    def last_build(self, version: str) -> Publication | None:
        publications = map(self.publication, reversed(self.log()))
        return next((one for one in publications if one and one.version == version), None)

    def history(self) -> list[Publication]:
        """The builds of all homes, oldest first."""
        return [Publication(**record.meta) for record in map(self.store.record, self._build_names()) if record]

    def latest(self, *, own: bool = False, other_than: str = "") -> Publication | None:
        """This home's last successful build of its saved settings.

        Until there is one, and unless `own` is set, it is that of the home it was copied from, or of `main_home`.
        """
        publications = (self.publication(entry) for entry in self._candidates(own=own))
        return next((one for one in publications if one and not one.overrides and one.version != other_than), None)

    def log(self) -> list[LogEntry]:
        """Oldest first. Only records of format 1 are read, since their names hold no home id."""
        entries = []
        for name in self._build_names():
            if len(suffix := name[16:]) == 12:
                entries.append(LogEntry(name, int(name[7:15]), suffix, 2))
            else:
                record = self.store.record(name)
                entries.append(
                    LogEntry(name, int(name[7:15]), format_1_home_id(record.meta["home"]) if record else "", 1)
                )
        return entries

    def publication(self, entry: LogEntry) -> Publication | None:
        record = self.store.record(entry.name)
        return Publication(**record.meta) if record else None

    def main_home(self, log: list[LogEntry]) -> str:
        """The id of the home that readers follow: the first to build, or the last to build in format 1."""
        forgotten = {id for id, member in Homes(self.store).members().items() if member.forgotten}
        ranked = [entry for entry in reversed(log) if entry.format == 1] + log
        return next((entry.home_id for entry in ranked if entry.home_id and entry.home_id not in forgotten), "")

    def describe(self) -> list[dict[str, Any]]:
        """Each version with its tags, settings, source digests and builds, the last built first."""
        latest, tags, history = self.latest(), self.tags(), self.history()
        last_built = {publication.version: number for number, publication in enumerate(history)}
        return [
            {
                "version": version,
                "latest": bool(latest and latest.version == version),
                "tags": [tag for tag, tagged in tags.items() if tagged == version],
                **{key: value for key, value in vars(self.manifest(version)).items() if key != "taxonomy"},
                "builds": [
                    {key: value for key, value in vars(publication).items() if key not in ("version", "fingerprints")}
                    for publication in history
                    if publication.version == version
                ],
            }
            for version in sorted(self.ids(), key=lambda version: -last_built.get(version, -1))
        ]

    def resolve(self, name: str | None = None) -> str:
        """The id that a tag, an id or its first digits stand for; by default the latest."""
        name = LATEST if name is None else str(name).strip().lower()
        if name == LATEST:
            if not (latest := self.latest()):
                raise InputError(
                    self.store.url, "no version has been built from the saved settings", "run `scan2part build`"
                )
            return latest.version
        if f"tags/{name}" in self.store.names("tags"):
            return self._tagged(name)
        ids = [stored.removeprefix("versions/") for stored in self.store.names("versions")]
        if len(name) >= 4 and len(matches := [version for version in ids if version.startswith(name)]) == 1:
            return matches[0]
        raise InputError(
            self.store.url,
            f"it has no version or tag {name!r}",
            "see `scan2part versions`",
        )

    def tags(self) -> dict[str, str]:
        return {name[5:]: self._tagged(name[5:]) for name in self.store.names("tags")}

    def tag(self, version: str, tag: str, *, move: bool = False) -> None:
        version, tag = self.resolve(version), tag.lower()
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", tag) or re.fullmatch(rf"{LATEST}|[0-9a-f]{{12}}", tag):
            raise Scan2PartError(f"{tag!r} cannot be a tag: use letters, digits, . _ and -, and not an id or `latest`.")
        if not move and (held := self.tags().get(tag, version)) != version:
            raise Scan2PartError(f"The tag {tag} names version {held}. Pass --move to take it from there.")
        self.store.replace(f"tags/{tag}", {"version": version})

    def untag(self, tag: str) -> None:
        if f"tags/{tag.lower()}" not in self.store.names("tags"):
            raise InputError(self.store.url, f"it has no tag {tag!r}", "see `scan2part versions`")
        self.store.remove_record(f"tags/{tag.lower()}")

    def faults(self) -> list[InputError]:
        """Damage that hides which version is the latest, or which one a tag names."""
        faults, latest, stored = [], self.latest(), self.store.names("versions")
        for entry in self._candidates(own=False):
            if not (publication := self.publication(entry)):
                cause = "this record of a build is corrupt, so an older version may be taken for the latest"
                faults.append(InputError(self.store.locate(f"{entry.name}.json"), cause, "build again"))
            elif not publication.overrides:
                break
        if stored and not self._build_names():
            cause = "it is missing, so no version is the latest"
            faults.append(InputError(self.store.locate("builds"), cause, "build again"))
        named = {latest.version: "build again"} if latest else {}
        for tag in (name[5:] for name in self.store.names("tags")):
            try:
                named.setdefault(self._tagged(tag), f"restore it, or run `scan2part tag {tag} --delete`")
            except InputError as fault:
                faults.append(fault)
        return faults + [
            InputError(self.store.locate(f"versions/{version}.json"), "it is missing", fix)
            for version, fix in named.items()
            if f"versions/{version}" not in stored
        ]

    def _tagged(self, tag: str) -> str:
        if not (record := self.store.record(f"tags/{tag}")):
            fix = f"run `scan2part tag {tag} VERSION --move`, or `scan2part tag {tag} --delete`"
            raise InputError(self.store.locate(f"tags/{tag}.json"), "it is corrupt", fix)
        return record.meta["version"]

    def _manifest_record(self, version: str) -> Record | None:
        """A checksum of format 1 does not cover the record's name, but a manifest's id was its digest."""
        record = self.store.record(f"versions/{version}")
        return None if record and record.format == 1 and digest_values(record.meta)[:12] != version else record

    def _candidates(self, *, own: bool) -> list[LogEntry]:
        """The builds that could be the latest, in order of preference."""
        log, identity = self.log(), self.store.home.identity(self.store) if self.store.home else Identity("")
        home_ids = [identity.id] if own else [identity.id, identity.copy_of, self.main_home(log)]
        by_home = (entry for id in filter(None, home_ids) for entry in reversed(log) if entry.home_id in (id, ""))
        return list(dict.fromkeys(by_home))

    def _build_names(self) -> list[str]:
        return [name for name in self.store.names("builds") if re.match(r"builds/[0-9]{8}-", name)]
