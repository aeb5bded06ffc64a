"""The settings of an experiment on points, and the presets that they start from."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from scan2part_core.config.section import AnyCase, Whole
from scan2part_core.labels.benchmark_classes import PARTNET_LEVELS, partnet_category
from scan2part_core.labels.labelled import View
from scan2part_training.data.levels import Level
from scan2part_training.data.sample import Subject
from scan2part_training.experiment.settings import BaseExperiment

Data = Literal["scannet", "s3dis", "partnet", "scan2part"]
MAX_POINTS = 16_384
"""Sampling on a GPU keeps a block's points in registers."""

_MIN_POINTS = {"pointnet2": 1024, "small": 128}
_DEFAULTS_OF_DATA: dict[str, dict[str, Any]] = {
    "s3dis": {"learning_rate": 1e-3},
    "partnet": {"level": 3, "points": 8000, "test_points": 10_000, "colour": False, "least_share": 0.0},
    "scan2part": {"level": 3, "colour": False},
}
_DATA_OF_KEY = {
    "test_area": ("s3dis",),
    "category": ("partnet",),
    "level": ("partnet", "scan2part"),
    "block_m": ("scannet", "s3dis", "scan2part"),
    **dict.fromkeys(["dataset", "size_cm", "view"], ("scan2part",)),
}


class PointExperiment(BaseExperiment):
    """The defaults are the paper's full model on ScanNet. Some change with `data`."""

    preset: str = "iam"
    data: Annotated[Data, AnyCase] = "scannet"
    test_area: Whole = Field(default=5, ge=1, le=6)
    category: Annotated[str, BeforeValidator(partnet_category)] = "Chair"
    level: Whole = Field(default=1, ge=1, le=3)
    size_cm: Whole = Field(default=5, ge=1)
    view: Annotated[View, AnyCase] = "objects"

    focal: bool = True
    context: bool = True
    centroid_loss: bool = True
    geometry: bool = True
    focal_alpha: float = Field(default=1.0, gt=0)
    centroid_margin: float = Field(default=0.5, ge=0)

    network: Annotated[Literal["pointnet2", "small"], AnyCase] = "pointnet2"
    colour: bool = True
    block_m: float = Field(default=1.0, ge=0.1, le=100)
    points: Whole = Field(default=4096, le=MAX_POINTS)
    test_points: Whole = Field(default=0, ge=0, le=MAX_POINTS)
    """0 takes as many as in training."""
    batch: Whole = Field(default=16, ge=1, le=1024)
    epochs: Whole = Field(default=100, ge=1)
    learning_rate: float = Field(default=0.01, gt=0)
    halve_every: Whole = Field(default=300_000, ge=1)
    """Blocks."""
    bandwidth: float = Field(default=0.6, ge=0.01)
    least_share: float = Field(default=0.25, ge=0)
    """Of its class's mean size in training, which a predicted instance must exceed."""

    @model_validator(mode="before")
    @classmethod
    def _follow_data(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        return _DEFAULTS_OF_DATA.get(str(keys.get("data")).strip().lower(), {}) | keys

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        for key, kinds in _DATA_OF_KEY.items():
            if self.data not in kinds and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} is a setting of {' and '.join(kinds)} only, and data is {self.data}")
        if self.category not in PARTNET_LEVELS:
            raise ValueError(f"category {self.category!r} is not one of {', '.join(sorted(PARTNET_LEVELS))}")
        if self.data == "partnet" and self.level not in (levels := PARTNET_LEVELS[self.category]):
            raise ValueError(f"{self.category} has no level {self.level}, only {' and '.join(map(str, levels))}")
        if (self.centroid_loss or self.geometry) and not self.context:
            raise ValueError("centroid_loss and geometry need context, so set them to false too")
        if min(self.points, self.test_points or self.points) < (fewest := _MIN_POINTS[self.network]):
            raise ValueError(f"the network {self.network} needs at least {fewest} points")
        if self.engine == "minkowski":
            raise ValueError("the minkowski engine is for voxels; points take auto, triton or torch")
        return self

    @property
    def predicted_level(self) -> Level:
        return str(self.level)

    @property
    def uses_versions(self) -> bool:
        return self.data == "scan2part"

    @property
    def upstream(self) -> list[str]:
        return [f"points_{self.data}"]

    @property
    def subject(self) -> Subject:
        if self.data == "partnet":
            return "shape"
        return "furniture" if self.data == "scan2part" and self.view == "objects" else "room"


_OFF = {"focal": False, "context": False, "centroid_loss": False, "geometry": False}
ABLATION: dict[str, dict[str, Any]] = {
    "iam-baseline": _OFF,
    "iam-focal": _OFF | {"focal": True},
    "iam-context": _OFF | {"focal": True, "context": True},
    "iam-centroid": {"geometry": False},
    "iam": {},
}
"""The rows of the paper's Table 1."""

SMALL: dict[str, Any] = {"network": "small", "points": 384, "batch": 8, "epochs": 5, "halve_every": 5000}
"""A recipe for a CPU."""

PRESETS = ABLATION | {f"iam-{data}": {"data": data} for data in _DEFAULTS_OF_DATA} | {"iam-small": SMALL}


AREAS = range(1, 7)


def ablation_member(preset: str) -> str:
    return "scannet_" + (preset.partition("-")[2] or "full")
