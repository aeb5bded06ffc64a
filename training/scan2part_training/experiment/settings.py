"""The settings that every experiment has."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from scan2part_core.config.section import AnyCase, Section, Whole
from scan2part_training.data.sample import Subject

NAME = re.compile(r"\w{1,64}", re.ASCII)


def preset_of(table: Mapping[str, Any], default: str = "") -> str:
    return str(table.get("preset", default)).strip().lower()


class BaseExperiment(Section):
    preset: str = ""
    dataset: str = ""
    """A version or tag; by default the latest."""
    epochs: Whole = Field(default=1, ge=1)
    seed: Whole = Field(default=0, ge=0)
    clip_grad: float = Field(default=0, ge=0)
    gradient_accumulation_steps: Whole = Field(default=1, ge=1)
    engine: Annotated[Literal["auto", "triton", "torch", "minkowski"], AnyCase] = "auto"
    device: Annotated[Literal["auto", "cuda", "cpu"], AnyCase] = "auto"

    @property
    def recipe(self) -> dict[str, Any]:
        """The settings that decide what is learned from a version. Weights are the same on any engine or device."""
        return self.model_dump(mode="json", exclude={"preset", "dataset", "engine", "device", "cache_gb"})

    def can_continue(self, earlier: "BaseExperiment") -> bool:
        """Whether training may go on from a checkpoint of `earlier`: only `epochs` may differ, upward."""
        return self.epochs >= earlier.epochs and self.recipe | {"epochs": earlier.epochs} == earlier.recipe

    @property
    def uses_versions(self) -> bool:
        """Whether it trains on a dataset version, and not on a benchmark's point set."""
        return True

    @property
    def upstream(self) -> list[str]:
        """The assets that its model is trained on."""
        return ["dataset"]

    @property
    def subject(self) -> Subject:
        return "room"
