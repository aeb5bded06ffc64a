"""The families of experiments."""

from scan2part_training.family import Family
from scan2part_training.points.family import PointFamily
from scan2part_training.voxels.family import VoxelFamily

_ALL: list[Family] = [
    VoxelFamily(),
    PointFamily(),
]

FAMILIES = {family.name: family for family in _ALL}
PRESETS = {preset: family for family in _ALL for preset in family.presets}
"""The family of each preset."""
