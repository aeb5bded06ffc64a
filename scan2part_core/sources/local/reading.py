"""Reading one local scan, and bringing the objects of its `ID.json` into its upright frame. This runs in workers."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from scan2part_core.base.errors import InputError
from scan2part_core.geometry.scan import Box, MarkedObject, Scan
from scan2part_core.geometry.transforms import apply, from_trs
from scan2part_core.io.files import Pinned
from scan2part_core.labels.retrieval.categories import kind_of
from scan2part_core.sources.local.description import DescribedBox, DescribedObject, Description
from scan2part_core.sources.local.layout import SCAN, SIDECAR, description_path

if TYPE_CHECKING:
    from scan2part_core.io.scan_reader import LoadedScan

_EXAMPLES = {"up": '{"up": "+z"}', "unit_m": '{"unit_m": 0.001} for millimetres'}
_BOX_MARGIN_M = 0.05


@dataclass(frozen=True)
class LocalScan:
    scene: str
    files: dict[str, Pinned]
    description: Description

    def read(self) -> Scan:
        return self._load().scan

    def summarize(self) -> dict[str, Any]:
        """What the build must know before it voxelizes the scan, as JSON."""
        loaded = self._load()
        instances = _instances(loaded.scan)
        for one in self.description.objects:
            if one.instance and one.instance not in instances:
                cause = f"it names instance {one.instance}, which no vertex of {self.files[SCAN].file.name} has"
                raise InputError(self._description_path, cause, "correct that number, or give the object a box")
        return {
            "scan_from_file": loaded.scan_from_file.tolist(),
            "last_instance": max(instances, default=-1),
            "has_labels": loaded.has_labels,
            "notes": loaded.notes,
            "marked": [asdict(one) for one in self.marked(loaded.scan)],
        }

    def numbered(self, last_instance: int) -> Iterator[tuple[int, DescribedObject]]:
        """An object's number is its instance. Those with none follow the scan's last instance."""
        following = iter(range(last_instance + 1, 1 << 32))
        return ((one.instance or next(following), one) for one in self.description.objects)

    def marked(self, scan: Scan) -> list[MarkedObject]:
        """Every box, and every instance that is furniture or has a category, for which the user has placed no shape."""
        assert scan.scan_from_file is not None
        instances = _instances(scan)
        marked = {instance: MarkedObject(instance, "", nyu40, instance) for instance, nyu40 in instances.items()}
        for number, one in self.numbered(max(instances, default=-1)):
            marked.pop(number, None)
            if one.shape:
                continue
            box = upright_box(one.box, scan.scan_from_file) if one.box else None
            if box and not one.instance and (outlined := _instance_in(box, scan)) not in self._named_instances:
                marked.pop(outlined, None)
            instance, name = one.instance or -1, one.category or ""
            nyu40 = 0 if name and not kind_of(name) else instances.get(instance, 0)  # a piano is no table
            marked[number] = MarkedObject(number, name, nyu40, instance, box)
        return [marked[number] for number in sorted(marked) if marked[number].name or kind_of("", marked[number].nyu40)]

    @property
    def _named_instances(self) -> set[int | None]:
        return {one.instance for one in self.description.objects}

    @property
    def _description_path(self) -> str:
        return description_path(self.files[SCAN].file.name)

    def _load(self) -> "LoadedScan":
        from scan2part_core.geometry.upright import UnknownPose  # these load Numba and SciPy
        from scan2part_core.io.scan_reader import read_scan

        name, fix = self.files[SCAN].file.name, fix_of(self.scene)

        def sidecar(named: str) -> bytes | None:
            return file.parse(bytes, fix) if (file := self.files.get(SIDECAR + named)) else None

        def parse(data: bytes) -> "LoadedScan":
            try:
                return read_scan(data, name, sidecar=sidecar, up=self.description.up, unit_m=self.description.unit_m)
            except UnknownPose as unknown:
                state = f"state `{unknown.setting}` in {self._description_path}, such as {_EXAMPLES[unknown.setting]}"
                raise InputError(name, unknown.cause, state) from None

        return self.files[SCAN].parse(parse, fix)


def fix_of(scene: str) -> str:
    return f'export or copy it again, or add "{scene}" to [sources] exclude'


def upright_box(box: DescribedBox, scan_from_file: np.ndarray) -> Box:
    """The box's axis that is nearest to vertical becomes its z, so it stands upright on a levelled floor."""
    axes = scan_from_file[:3, :3].T  # the file's x, y and z, in the scan
    unit_m, vertical = np.linalg.norm(axes[0]), np.abs(axes[:, 2]).argmax()
    first, second = (axis for axis in range(3) if axis != vertical)
    heading_deg = box.heading_deg + np.degrees(np.arctan2(axes[first, 1], axes[first, 0]))
    center_m, size_m = (
        apply(scan_from_file, np.array(box.center)),
        unit_m * np.take(box.size, [first, second, vertical]),
    )
    return Box(tuple(center_m.tolist()), tuple(size_m.tolist()), float(heading_deg))


def _instances(scan: Scan) -> dict[int, int]:
    """The commonest label of each instance, of the vertices that have one."""
    if scan.instance is None:
        return {}
    ids, rows = np.unique(scan.instance, return_inverse=True)
    votes = np.bincount(rows * 41 + scan.nyu40, scan.nyu40 > 0, len(ids) * 41).reshape(-1, 41)
    return {one: label for one, label in zip(ids.tolist(), votes.argmax(axis=1).tolist(), strict=True) if one >= 0}


def _instance_in(box: Box, scan: Scan) -> int:
    """The instance that a box outlines, or -1: the largest of those that lie mostly inside it."""
    if scan.instance is None:
        return -1
    half_angle = np.radians(box.heading_deg) / 2
    scan_from_box = from_trs(box.center_m, [np.cos(half_angle), 0, 0, np.sin(half_angle)], 1)
    offsets_m = np.abs(apply(np.linalg.inv(scan_from_box), scan.mesh.vertices))
    inside = (offsets_m < np.divide(box.size_m, 2) + _BOX_MARGIN_M).all(axis=1)
    ids, rows, sizes = np.unique(scan.instance, return_inverse=True, return_counts=True)
    counts = np.bincount(rows, inside)
    counts[(counts < 0.7 * sizes) | (counts < 0.3 * inside.sum()) | (ids < 0)] = 0
    return int(ids[counts.argmax()]) if counts.any() else -1
