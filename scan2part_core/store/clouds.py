"""Labelled points, in memory and as a Zarr artifact."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.store.arrays import put_arrays, read_array
from scan2part_core.store.artifacts import Record, Store


@dataclass(frozen=True, eq=False)
class Cloud:
    """A room or a shape, in its source's order and frame."""

    xyz: np.ndarray  # float32 [N, 3]: metres, or for PartNet the unit sphere
    rgb: np.ndarray  # uint8 [N, 3]
    label: np.ndarray  # int16 [N]: an index into the classes; -1 is not learnt
    instance: np.ndarray  # int32 [N]; -1 for none

    def __len__(self) -> int:
        return len(self.xyz)


@dataclass(frozen=True, eq=False)
class Parsed:
    """What one task reads: one room, or the shapes of one file, end to end."""

    sizes: dict[str, int]  # the points of each room or shape
    xyz: np.ndarray
    rgb: np.ndarray
    levels: dict[str, tuple[np.ndarray, np.ndarray]]  # `label` and `instance`
    simulated: bool
    notes: Sequence[str] = field(default_factory=list)  # what was repaired or left out


def check_extent(xyz: np.ndarray) -> None:
    """A room in other units, or with a point far astray, would be cut into senseless blocks."""
    if (extent_m := max(np.ptp(axis.astype(float)) for axis in xyz.T)) > limits.EXTENT_M:
        raise FormatError(f"its points span {extent_m:,.0f} m, which is past the limit of {limits.EXTENT_M:.0f}")


def put_clouds(store: Store, name: str, parsed: Parsed) -> Record:
    arrays = {"xyz": parsed.xyz.astype(np.float32, copy=False), "rgb": parsed.rgb}
    for level, (label, instance) in parsed.levels.items():
        arrays |= {f"label_{level}": label.astype(np.int16), f"instance_{level}": instance.astype(np.int32)}
    counts = {level: np.bincount(label[label >= 0]).tolist() for level, (label, _) in parsed.levels.items()}
    about = {"sizes": list(parsed.sizes.items()), "simulated": parsed.simulated, "notes": list(parsed.notes)}
    return put_arrays(store, name, arrays, about, about | {"counts": counts}, row="point")


def read_clouds(store: Store, record: Record, level: str) -> dict[str, Cloud]:
    """Every room or shape of an artifact."""
    names, sizes = zip(*record.meta["sizes"], strict=True)
    keys = "xyz", "rgb", f"label_{level}", f"instance_{level}"
    columns = [np.split(read_array(store, record, key), np.cumsum(sizes)[:-1]) for key in keys]
    return dict(zip(names, map(Cloud, *columns), strict=True))
