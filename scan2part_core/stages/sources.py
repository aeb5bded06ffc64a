"""The files that one build needs from each source, and what is wrong with them."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from scan2part_core.base.digest import digest_bytes, digest_values
from scan2part_core.base.errors import InputError, InputErrors, error_context
from scan2part_core.config.home import Home
from scan2part_core.config.settings import SOURCES, SourceSettings
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import Missing, Pinned, SourceFile, fetch_again
from scan2part_core.sources.access import how_to_get
from scan2part_core.sources.partnet import shapes as partnet
from scan2part_core.sources.scan2cad import annotations as scan2cad
from scan2part_core.sources.scannet import scans as scannet
from scan2part_core.sources.shapenet import models as shapenet

Item = TypeVar("Item")
Files = dict[str, SourceFile]


@dataclass(frozen=True)
class Found(Generic[Item]):
    """What one source has for each scan or model. Those with a fault are left out of `items`."""

    items: dict[str, Item]
    faults: list[InputError]
    missing: list[str] = field(default_factory=list)  # those whose fault is a file that is not there


class Sources:
    """Nothing is looked for until it is asked for, and nothing twice. Nothing is ever downloaded here."""

    def __init__(self, home: Home, settings: SourceSettings, cache: SourceCache, *, frames: bool = False) -> None:
        """With `frames`, ScanNet's `.sens` files are needed too, as the further source "frames"."""
        self.home, self.settings, self.cache = home, settings, cache
        self.names = (*SOURCES, "frames") if frames else SOURCES
        self._failed: dict[str, InputError] = {}
        self._located: dict[str, Found[Files]] = {}
        self._pinned: dict[str, Found[dict[str, Pinned]]] = {}
        self._digests: dict[str, dict[str, str]] = {}

    @cached_property
    def folders(self) -> dict[str, Path]:
        return {source: self.home.source_folder(self.settings, source) for source in SOURCES}

    def absent(self, among: Iterable[str] = SOURCES) -> list[InputError]:
        """How to get each source of which there is nothing at all."""
        return [how_to_get(source, self.folders[source]) for source in among if _is_bare(self.folders[source])]

    def forget(self, source: str, failed: Mapping[str, InputError] | None = None) -> None:
        """Look for a source's files afresh, after a download. `failed` tells why some are still missing, by path."""
        self._failed |= failed or {}
        self._located.pop(source, None)
        self._pinned.pop(source, None)
        self._digests.pop(source, None)
        if source == "partnet":
            self.__dict__.pop("index", None)
            self.__dict__.pop("annotations", None)
            self.forget("shapenet")

    @cached_property
    def annotations_file(self) -> SourceFile:
        folder = self.folders["scan2cad"]
        if not (file := scan2cad.find(folder) or scan2cad.find_zipped(folder, self.cache)):
            self._require("scan2cad")
            raise how_to_get("scan2cad", folder, f"{scan2cad.ANNOTATIONS} is missing from it")
        return file

    @cached_property
    def entries(self) -> dict[str, dict]:
        """All that Scan2CAD annotates, chosen or not."""
        return self.cache.parsed("scan2cad", self.annotations_file, scan2cad.parse_annotations, fetch_again())

    @cached_property
    def scenes(self) -> list[str]:
        """The scans that the settings choose."""
        chosen = self.settings.scenes
        if chosen == "all":
            scenes = list(self.entries)
        elif chosen == "present":
            self._require("scannet")
            scenes = [scene for scene in self.entries if self._scan_files(scene)]
        else:
            scenes = list(chosen)
        if not (scenes := sorted(set(scenes) - set(self.settings.exclude))):
            cause = f"[sources] scenes and exclude leave no scan of those in {self.annotations_file.name}"
            raise InputError(
                self.home.settings_file, cause, f"put scans in {self.folders['scannet']}, or change those keys"
            )
        return scenes

    @cached_property
    def records(self) -> Found[scan2cad.ScanRecord]:
        def record(scene: str) -> scan2cad.ScanRecord:
            if scene not in self.entries:
                cause = f"it has no record of {scene}, which [sources] scenes lists"
                raise InputError(self.annotations_file.name, cause, "correct that id, or take it off the list")
            return scan2cad.read_record(self.annotations_file, scene, self.entries[scene])

        return _each(self.scenes, record)

    @cached_property
    def synsets(self) -> dict[str, str]:
        """The synset of every placed model."""
        records = self.records.items.values()
        return dict(sorted({(placed.model_id, placed.synset) for record in records for placed in record.objects}))

    @cached_property
    def index(self) -> list[partnet.Annotation]:
        self._require("partnet")
        return partnet.read_index(self.folders["partnet"], self.cache)

    @cached_property
    def annotations(self) -> dict[str, partnet.Annotation]:
        """The annotation of each placed model that has one and is not excluded."""
        chosen, excluded = partnet.choose(self.index), set(self.settings.exclude)
        return {model: chosen[model] for model in self.synsets if model in chosen and model not in excluded}

    def located(self, source: str) -> Found[Files]:
        """The files of ScanNet by scan, or of ShapeNet or PartNet by model. None is read."""
        found = self._locate(source)
        if not self._failed.keys().isdisjoint(fault.file for fault in found.faults):
            faults = dict.fromkeys(self._failed.get(fault.file, fault) for fault in found.faults)
            return Found(found.items, list(faults), found.missing)
        if found.missing and not found.items:
            self._require(source)
            if len(found.missing) == len(found.faults) > 1:
                cause = f"all {len(found.missing):,} that the build needs are missing, such as {found.faults[0].file}"
                return Found({}, [how_to_get(source, self.folders[source], cause)], found.missing)
        return found

    def missing(self, source: str) -> list[str]:
        """The scans or models that a download would add."""
        return self._locate(source).missing

    def pinned(self, source: str) -> Found[dict[str, Pinned]]:
        """The same files, each with its digest."""
        if source not in self._pinned:
            pinned, faults = self.cache.pin(source, self.located(source).items)
            self._pinned[source] = Found(pinned, self.located(source).faults + faults)
        return self._pinned[source]

    def faults(self, source: str) -> list[InputError]:
        return (self.records if source == "scan2cad" else self.pinned(source)).faults

    def digests(self, source: str) -> dict[str, str]:
        """For each sound scan or model, a digest of all that a build reads of it."""
        if source not in self._digests:
            self._digests[source] = self._digest(source)
        return self._digests[source]

    def _digest(self, source: str) -> dict[str, str]:
        if source == "scan2cad":
            return {
                scene: digest_values(
                    record.world_from_scan,
                    [(placed.synset, placed.model_id, placed.world_from_shapenet) for placed in record.objects],
                )
                for scene, record in self.records.items.items()
            }
        return {
            owner: digest_values(
                {role: file.digest for role, file in files.items()},
                self.annotations[owner] if source == "partnet" else None,
            )
            for owner, files in self.pinned(source).items.items()
        }

    def fingerprint(self, source: str) -> str:
        """Differs whenever `digests(source)` may, yet reads no mesh."""
        if source == "scan2cad":
            return digest_values(self.digests(source), len(self.records.faults))
        found = [self.located(name) for name in self.names if name == source or (source, name) == ("scannet", "frames")]
        files = [(file.name, file.stamp) for each in found for files in each.items.values() for file in files.values()]
        annotations = self.annotations if source == "partnet" else None
        return digest_bytes(ascii([files, annotations, [len(each.faults) for each in found]]).encode())

    def _require(self, source: str) -> None:
        """If this source is absent, name all that are."""
        if self.absent([source]):
            raise InputErrors(self.absent())

    def _locate(self, source: str) -> Found[Files]:
        locate = {"scannet": self._scannet, "shapenet": self._shapenet, "partnet": self._partnet}
        if source not in self._located:
            self._located[source] = self._frames() if source == "frames" else locate[source](self.folders[source])
        return self._located[source]

    def _scan_files(self, scene: str) -> Files:
        files = {
            suffix: scannet.find(self.folders["scannet"], scene, suffix) for suffix in (scannet.MESH, scannet.LABELS)
        }
        return {suffix: file for suffix, file in files.items() if file}

    def _scannet(self, folder: Path) -> Found[Files]:
        scans = {scene: self._scan_files(scene) for scene in self.records.items}
        needed = [scannet.MESH, *[scannet.LABELS] * any(scannet.LABELS in files for files in scans.values())]

        def complete(scene: str) -> Files:
            for suffix in needed:
                if suffix not in scans[scene]:
                    cause = "it is missing" + ", though other scans have theirs" * (suffix == scannet.LABELS)
                    fix = f'download it, or add "{scene}" to [sources] exclude'
                    fix += ', or set [sources] scenes = "present"' * (not scans[scene])
                    raise Missing(scannet.usual_path(folder, scene, suffix), cause, fix)
            return scans[scene]

        return _each(scans, complete)

    def _frames(self) -> Found[Files]:
        def stream(scene: str) -> Files:
            if not (file := scannet.find(self.folders["scannet"], scene, scannet.FRAMES)):
                path = scannet.usual_path(self.folders["scannet"], scene, scannet.FRAMES)
                fix = f'fetch it with ScanNet\'s own script, or add "{scene}" to [sources] exclude'
                raise InputError(path, 'it is missing, and [voxels] geometry is "frames"', fix)
            return {scannet.FRAMES: file}

        return _each(self.records.items, stream)

    def _shapenet(self, folder: Path) -> Found[Files]:
        loose = {model: shapenet.find(folder, self.synsets[model], model) for model in self.annotations}
        owners = {model: f"{self.synsets[model]}/{model}" for model, file in loose.items() if not file}
        zipped = shapenet.find_zipped(folder, owners.values(), self.cache) if owners else {}

        def mesh(model: str) -> Files:
            if not (file := loose[model] or _sound(zipped.get(owners[model], {})).get(shapenet.MESH)):
                cause = "it is missing, though Scan2CAD places this model of ShapeNetCore v2"
                raise Missing(folder / shapenet.mesh_name(self.synsets[model], model), cause, fetch_again(model))
            return {"mesh": file}

        return _each(self.annotations, mesh)

    def _partnet(self, folder: Path) -> Found[Files]:
        loose = {model: _attempt(partnet.find, folder, annotation) for model, annotation in self.annotations.items()}
        owners = {model: self.annotations[model].anno_id for model in loose if isinstance(loose[model], Missing)}
        zipped = partnet.find_zipped(folder, owners.values(), self.cache) if owners else {}
        return _each(loose, lambda model: dict(_sound(zipped.get(owners.get(model, ""), loose[model]))))


def _is_bare(folder: Path) -> bool:
    with error_context(folder, "check its permissions"):
        if not folder.is_dir():
            return not folder.exists()
        with os.scandir(folder) as entries:
            return all(entry.name.startswith(".") for entry in entries)


def _attempt(find: Callable[..., Item], *arguments: object) -> Item | InputError:
    try:
        return find(*arguments)
    except InputError as fault:
        return fault


def _sound(outcome: Item | InputError) -> Item:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _each(owners: Iterable[str], find: Callable[[str], Item]) -> Found[Item]:
    """A bad archive is one fault, however many owners it holds."""
    outcomes = {owner: _attempt(find, owner) for owner in owners}
    return Found(
        {owner: outcome for owner, outcome in outcomes.items() if not isinstance(outcome, InputError)},
        list(dict.fromkeys(outcome for outcome in outcomes.values() if isinstance(outcome, InputError))),
        [owner for owner, outcome in outcomes.items() if isinstance(outcome, Missing)],
    )
