"""ScanNet v2 as a scan source."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial

from scan2part_core.base.checks import check
from scan2part_core.base.errors import InputError
from scan2part_core.base.ids import room_of
from scan2part_core.geometry.scan import MarkedObject
from scan2part_core.io.files import Missing, Pinned, SourceFile, parse_file
from scan2part_core.io.ply import parse_ply
from scan2part_core.labels.retrieval.categories import FURNITURE, kind_of
from scan2part_core.sources.base import Files, Found, Source, find_each
from scan2part_core.sources.protocols import ScanRef, ScanSource
from scan2part_core.sources.scan2cad.source import Scan2Cad
from scan2part_core.sources.scannet.frames import SensFrames
from scan2part_core.sources.scannet.instances import parse_aggregation
from scan2part_core.sources.scannet.layout import (
    AGGREGATION,
    FRAMES,
    INSTANCE_FILES,
    LABELS,
    MESH,
    find,
    scan_folders,
    usual_path,
)
from scan2part_core.sources.scannet.scans import read_scan

FIRST_RETRIEVED = 1000
"""A retrieved object's number is this plus its objectId. Scan2CAD's objects count from 0."""


class ScanNet(ScanSource):
    """ScanNet's mesh of each chosen scan, with its labels and instances where those files are there."""

    name = "scannet"

    @classmethod
    def needs(cls, kinds: Sequence[type[Source]]) -> list[str]:
        return [Scan2Cad.name]

    @property
    def in_use(self) -> bool:
        return self.requested or self.sources.get(Scan2Cad).in_use

    def list_scenes(self) -> Collection[str]:
        """Those that Scan2CAD annotates; with `retrieve_missing`, also those on disk that have instances."""
        scan2cad = self.sources.get(Scan2Cad)
        scenes = {*scan2cad.entries} if scan2cad.in_use else set()
        if self.settings.sources.scenes == "present":
            self.require()
            scenes = {scene for scene in scenes if self._find(scene, MESH, LABELS)}
        if self.marks_objects:
            telling = INSTANCE_FILES if scan2cad.in_use else (MESH, *INSTANCE_FILES)
            scenes.update(scene for scene in scan_folders(self.folder) if self._find(scene, *telling))
        return scenes

    def locate(self) -> Found[Files]:
        scans = {scene: self._find(scene, MESH, LABELS) for scene in self.scenes}
        some_have_labels = any(LABELS in files for files in scans.values())

        def complete(scene: str) -> Files:
            files, fix = scans[scene], f'download it, or add "{scene}" to [sources] exclude'
            if MESH not in files:
                fix += "" if files else ', or set [sources] scenes = "present"'
                raise Missing(usual_path(self.folder, scene, MESH), "it is missing", fix)
            if some_have_labels and LABELS not in files:
                cause = "it is missing, though other scans have theirs"
                raise Missing(usual_path(self.folder, scene, LABELS), cause, fix)
            if len(instances := self._find(scene, *INSTANCE_FILES)) == len(INSTANCE_FILES):
                files |= instances
            elif self.marks_objects:
                absent = next(suffix for suffix in INSTANCE_FILES if suffix not in instances)
                cause = "it is missing, and [placement] retrieve_missing needs it to tell the objects apart"
                raise Missing(usual_path(self.folder, scene, absent), cause, fix)
            return files | self._frames(scene) if self.settings.voxels.geometry == "frames" else files

        return find_each(scans, complete)

    def check_file(self, role: str, data: bytes) -> None:
        if role in (MESH, LABELS):
            parse_ply(data)

    def scan(self, scene: str, files: dict[str, Pinned]) -> ScanRef:
        frames = SensFrames(scene, files[FRAMES]) if FRAMES in files else None
        return ScanRef(room_of(scene), files[MESH].file.name, partial(read_scan, scene, files), LABELS in files, frames)

    @property
    def marks_objects(self) -> bool:
        return self.settings.placement.retrieve_missing

    @cached_property
    def marked(self) -> dict[str, list[MarkedObject]]:
        if not self.marks_objects:
            return {}
        files = {scene: files[AGGREGATION] for scene, files in self.found.items.items()}
        by_stamp = {f"{file.name} {file.stamp}": file for file in files.values()}
        names = self.cache.remember_each(
            "scannet-names", "", by_stamp, lambda new: {stamp: _object_names(by_stamp[stamp]) for stamp in new}
        )
        return {scene: _furniture(names[f"{file.name} {file.stamp}"]) for scene, file in files.items()}

    @check(
        "These scans have no _vh_clean_2.labels.ply, so nyu40 is 0: floors and walls within reach of furniture may "
        "take its labels, and the scene view has no background. Add the label files."
    )
    def scannet_labels_present(self) -> list[str]:
        """The scans have ScanNet's label files."""
        return [scene for scene, files in self.found.items.items() if LABELS not in files]

    def _find(self, scene: str, *suffixes: str) -> Files:
        return {suffix: file for suffix in suffixes if (file := find(self.folder, scene, suffix))}

    def _frames(self, scene: str) -> Files:
        if not (files := self._find(scene, FRAMES)):
            fix = f'fetch it with ScanNet\'s own script, or add "{scene}" to [sources] exclude'
            cause = 'it is missing, and [voxels] geometry is "frames"'
            raise InputError(usual_path(self.folder, scene, FRAMES), cause, fix)
        return files


def _object_names(aggregation: SourceFile) -> list[str]:
    try:
        return [name for name, _ in parse_file(aggregation, parse_aggregation, "")]
    except InputError:  # reading the scan reports it
        return []


def _furniture(names: list[str]) -> list[MarkedObject]:
    return [
        MarkedObject(FIRST_RETRIEVED + instance, name, instance=instance)
        for instance, name in enumerate(names)
        if (kind := kind_of(name)) and kind.category in FURNITURE
    ]
