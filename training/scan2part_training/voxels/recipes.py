"""The settings of an experiment on voxels, and its presets."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from scan2part_core.base.ids import folded
from scan2part_core.config.section import AnyCase, Whole
from scan2part_core.labels.labelled import View
from scan2part_training.data.levels import LEVELS, Level, by_level
from scan2part_training.data.sample import Subject
from scan2part_training.experiment.settings import BaseExperiment, FromList
from scan2part_training.networks import NETWORKS
from scan2part_training.networks.own import REFERENCE


class Experiment(BaseExperiment):
    """The defaults are the paper's recipe. docs/training.md explains each key."""

    size_cm: Whole = Field(default=5, ge=1)
    view: Annotated[View, AnyCase] = "objects"
    colour: bool = False
    height: bool = False
    learn_clutter: bool = False
    network: str = "res16unet34c"

    loss_weights: Annotated[tuple[Annotated[float, Field(ge=0)], ...], FromList] = (0.7, 0.2, 0.1)
    hierarchy: Annotated[Literal["flat", "top-down", "bottom-up", "tree"], AnyCase] = "flat"
    balance: float = Field(default=1, ge=0, le=1)
    lovasz: float = Field(default=0, ge=0)
    instances: Annotated[Literal["none", "embedding", "offsets"], AnyCase] = "none"
    instance_weight: float = Field(default=1, gt=0)
    merge_parts: bool = False
    test_rotations: Whole = Field(default=1, ge=1, le=4)

    epochs: Whole = Field(default=200, ge=1)
    optimiser: Annotated[Literal["adam", "adamw"], AnyCase] = "adam"
    learning_rate: float = Field(default=3e-3, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    schedule: Annotated[Literal["steps", "one-cycle"], AnyCase] = "steps"
    milestones: Annotated[tuple[Annotated[Whole, Field(ge=1)], ...], FromList] = (40, 80, 120, 200, 280)
    decay: float = Field(default=0.2, gt=0, le=1)
    patience: Whole = Field(default=10, ge=0)

    batch_voxels: Whole = Field(default=0, ge=0)
    crop_m2: float = Field(default=0, ge=0, le=10_000)
    cubes: Whole = Field(default=0, ge=0)
    cube_side: Whole = Field(default=64, ge=16, le=256, multiple_of=16)
    augment: bool = False
    warp: float = Field(default=0, ge=0, le=1)
    mix: float = Field(default=0, ge=0, le=1)
    degrade: float = Field(default=0, ge=0, le=1)
    cache_gb: float = Field(default=4, ge=0)

    prediction_keys: ClassVar[set[str]] = {"test_rotations"}

    @field_validator("network")
    @classmethod
    def _names_a_network(cls, network: str) -> str:
        if REFERENCE.fullmatch(network.strip()):
            if network.partition(":")[0].endswith(".py"):
                raise ValueError("it should name a module, without .py")
            return network.strip()
        if folded(network) not in NETWORKS:
            raise ValueError(f'it should be one of {", ".join(NETWORKS)}, or your own as "module:Class"')
        return folded(network)

    @field_validator("loss_weights")
    @classmethod
    def _one_for_each_level(cls, weights: tuple[float, ...]) -> tuple[float, ...]:
        if len(weights) != len(LEVELS) or not any(weights):
            raise ValueError("it should be three weights, not all 0, such as [0.7, 0.2, 0.1]")
        return weights

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.hierarchy == "top-down" and not all(self.loss_weights):
            raise ValueError('hierarchy = "top-down" needs loss_weights above 0 at every level')
        if self.hierarchy == "top-down" and self.lovasz:
            raise ValueError('hierarchy = "top-down" compares only siblings, so it needs lovasz = 0')
        if self.hierarchy == "bottom-up" and not self.loss_weights[-1]:
            raise ValueError('hierarchy = "bottom-up" needs the last of loss_weights to be above 0')
        if self.cubes and self.crop_m2:
            raise ValueError("cubes and crop_m2 are two ways to crop, so one must be 0")
        return self

    def can_continue(self, earlier: BaseExperiment) -> bool:
        """Smaller batches are allowed too, so that a run that ran out of memory keeps its epochs."""
        if not isinstance(earlier, Experiment) or self.voxels_per_batch > earlier.voxels_per_batch:
            return False
        batch_keys = {"batch_voxels"}
        if self.voxels_per_batch < earlier.voxels_per_batch:
            batch_keys.add("gradient_accumulation_steps")
        return super().can_continue(earlier.model_copy(update=self.model_dump(include=batch_keys)))

    @property
    def own_network(self) -> str:
        return self.network if ":" in self.network else ""

    @property
    def trained_levels(self) -> list[Level]:
        return [level for level, weight in by_level(self.loss_weights).items() if weight]

    @property
    def subject(self) -> Subject:
        return "room" if self.view == "scene" else "furniture"

    @property
    def crop_voxels(self) -> int:
        """A scanned surface is two voxels thick."""
        return math.ceil(2 * self.crop_m2 * 100**2 / self.size_cm**2)

    @property
    def voxels_per_batch(self) -> int:
        """By default 8 cubes, or about the same area of surface at any voxel size."""
        return self.batch_voxels or (8 * self.cube_side**3 if self.cubes else 2_500_000 // self.size_cm**2)


GRAINS = {"coarse": (1, 0, 0), "middle": (0, 1, 0), "fine": (0, 0, 1)}
"""The loss weights of a model that learns one level."""

_TUNED = {
    "view": "scene",
    "colour": True,
    "loss_weights": (0.3, 0.3, 0.4),
    "hierarchy": "tree",
    "balance": 0.5,
    "lovasz": 1,
    "instances": "offsets",
    "optimiser": "adamw",
    "learning_rate": 6e-3,
    "weight_decay": 0.05,
    "schedule": "one-cycle",
    "patience": 0,
    "crop_m2": 5,
    "augment": True,
    "warp": 0.5,
}
_FOR_A_CPU = {"network": "small", "epochs": 24, "batch_voxels": 12_000}
# Simulated colours say nothing of a class, and a weaker balance calls fewer things furniture.
_FOR_REAL_ROOMS = {"colour": False, "height": True, "learn_clutter": True, "degrade": 0.7, "warp": 0.8, "balance": 0.25}

# At full weight, the discriminative loss keeps the classes from being learned.
_EMBEDDING = {"colour": True, "instances": "embedding", "instance_weight": 0.1, "merge_parts": True}

PRESETS: dict[str, dict[str, Any]] = {
    "tuned": _TUNED,
    "demo": _TUNED | _FOR_A_CPU | _FOR_REAL_ROOMS,
    **{f"base-{grain}": {"loss_weights": weights} for grain, weights in GRAINS.items()},
    "mtt-12": {"loss_weights": (0.5, 0.5, 0)},
    "mtt-123-coarse": {"loss_weights": (0.7, 0.2, 0.1)},
    "mtt-123-fine": {"loss_weights": (0.1, 0.2, 0.7)},
    "top-down": {"loss_weights": (1, 1, 1), "hierarchy": "top-down"},
    "bottom-up": {"loss_weights": GRAINS["fine"], "hierarchy": "bottom-up"},
    **{f"instances-{grain}": _EMBEDDING | {"loss_weights": weights} for grain, weights in GRAINS.items()},
    "sparseconvnet": {"network": "sparseconvnet"},
    "dense": {"network": "dense", "cubes": 16},
}


def _by_grain(name: str, preset: str = "", **keys: Any) -> dict[str, dict[str, Any]]:
    """A model for each level."""
    return {
        f"{name}_{grain}": {"preset": preset.format(grain), "loss_weights": weights, **keys}
        for grain, weights in GRAINS.items()
    }


SUITE: dict[str, dict[str, Any]] = {
    **_by_grain("dense", "dense"),
    **_by_grain("sparseconvnet", "sparseconvnet"),
    **_by_grain("plain", "base-{}"),
    **_by_grain("colour", "base-{}", colour=True),
    **{
        preset.replace("-", "_"): {"preset": preset, "colour": True}
        for preset in ("mtt-12", "mtt-123-fine", "mtt-123-coarse", "top-down", "bottom-up")
    },
    **_by_grain("instances", "instances-{}"),
    **_by_grain("2cm", "base-{}", size_cm=2),
}
"""The paper's experiments."""
PAPER_PRESET = "mtt-123-coarse"
"""The default under the paper protocol."""
