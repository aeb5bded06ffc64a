"""Versions are immutable manifests. What can change, or differs from run to run, lives beside them."""

import re
import secrets
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.store.artifacts import Store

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
    fingerprints: dict[str, str] = field(default_factory=dict)  # how each section and source looked when it began
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class Versions:
    def __init__(self, store: Store) -> None:
        self.store = store

    def publish(self, manifest: Manifest, publication: Publication) -> bool:
        """Is the version new? Publications are only ever appended, so a kill cannot lose the latest."""
        if new := not self.store.record(f"versions/{manifest.id}"):
            self.store.put(f"versions/{manifest.id}", {}, asdict(manifest))
        number = max((int(name[7:15]) for name in self._log()), default=0) + 1
        self.store.put(f"builds/{number:08}-{secrets.token_hex(4)}", {}, asdict(publication))
        return new

    def ids(self) -> list[str]:
        return [name.removeprefix("versions/") for name in self.store.names("versions") if self.store.record(name)]

    def manifest(self, version: str) -> Manifest:
        return Manifest(**self.store.require(f"versions/{version}").meta)

    def history(self) -> list[Publication]:
        """Oldest first."""
        return [Publication(**record.meta) for record in map(self.store.record, self._log()) if record]

    def latest(self) -> Publication | None:
        """The last successful build of the saved settings."""
        records = filter(None, map(self.store.record, reversed(self._log())))
        return next((Publication(**record.meta) for record in records if not record.meta["overrides"]), None)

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
        raise InputError(self.store.url, f"it has no one version or tag {name!r}", "see `scan2part versions`")

    def tags(self) -> dict[str, str]:
        return {name[5:]: self._tagged(name[5:]) for name in self.store.names("tags")}

    def tag(self, version: str, tag: str, *, move: bool = False) -> None:
        version, tag = self.resolve(version), tag.lower()
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", tag) or re.fullmatch(rf"{LATEST}|[0-9a-f]{{12}}", tag):
            raise Scan2PartError(f"{tag!r} cannot be a tag: use letters, digits, . _ and -, and not an id or `latest`.")
        if not move and (held := self.tags().get(tag, version)) != version:
            raise Scan2PartError(f"The tag {tag} names version {held}. Pass --move to take it from there.")
        self.store.put(f"tags/{tag}", {}, {"version": version})

    def untag(self, tag: str) -> None:
        if f"tags/{tag.lower()}" not in self.store.names("tags"):
            raise InputError(self.store.url, f"it has no tag {tag!r}", "see `scan2part versions`")
        self.store.remove(f"tags/{tag.lower()}")

    def faults(self) -> list[InputError]:
        """Why it cannot be told which version is the latest, or what a tag names."""
        faults, latest, stored = [], self.latest(), self.store.names("versions")
        for name in reversed(self._log()):
            if not (record := self.store.record(name)):
                cause = "this record of a build is corrupt, so an older version passes for the latest"
                faults.append(InputError(self.store.locate(f"{name}.json"), cause, "build again"))
            elif not record.meta["overrides"]:
                break
        if stored and not self._log():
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

    def _log(self) -> list[str]:
        return [name for name in self.store.names("builds") if re.match(r"builds/[0-9]{8}-", name)]
