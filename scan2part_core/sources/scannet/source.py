"""ScanNet v2 as a scan source."""

from collections.abc import Collection, Sequence
from functools import partial

from scan2part_core.base.checks import check
from scan2part_core.base.errors import InputError
from scan2part_core.base.ids import room_of
from scan2part_core.io.files import Missing, Pinned
from scan2part_core.io.ply import parse_ply
from scan2part_core.sources.base import Files, Found, Source, find_each
from scan2part_core.sources.protocols import ScanRef, ScanSource
from scan2part_core.sources.scan2cad.source import Scan2Cad
from scan2part_core.sources.scannet.frames import SensFrames
from scan2part_core.sources.scannet.layout import FRAMES, INSTANCE_FILES, LABELS, MESH, find, usual_path
from scan2part_core.sources.scannet.scans import read_scan


class ScanNet(ScanSource):
    """ScanNet's mesh of each chosen scan, with its labels and instances where those files are there."""

    name = "scannet"

    @classmethod
    def needs(cls, kinds: Sequence[type[Source]]) -> list[str]:
        return [Scan2Cad.name]

    @property
    def in_use(self) -> bool:
        return self.sources.get(Scan2Cad).in_use

    def list_scenes(self) -> Collection[str]:
        annotated = self.sources.get(Scan2Cad).entries
        if self.settings.sources.scenes != "present":
            return annotated
        self.require()
        return [scene for scene in annotated if self._find(scene, MESH, LABELS)]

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
            return files | self._frames(scene) if self.settings.voxels.geometry == "frames" else files

        return find_each(scans, complete)

    def check_file(self, role: str, data: bytes) -> None:
        if role in (MESH, LABELS):
            parse_ply(data)

    def scan(self, scene: str, files: dict[str, Pinned]) -> ScanRef:
        frames = SensFrames(scene, files[FRAMES]) if FRAMES in files else None
        return ScanRef(room_of(scene), files[MESH].file.name, partial(read_scan, scene, files), LABELS in files, frames)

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
