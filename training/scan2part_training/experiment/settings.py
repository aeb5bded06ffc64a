"""The settings that every experiment has."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from scan2part_core.config.section import AnyCase, Section, Whole
from scan2part_training.data.sample import Subject

NAME = re.compile(r"\w{1,64}", re.ASCII)
FromList = BeforeValidator(lambda value: tuple(value) if isinstance(value, list) else value)


def preset_of(table: Mapping[str, Any], default: str = "") -> str:
    return str(table.get("preset", default)).strip().lower()


class BaseExperiment(Section):
    preset: str = ""
    dataset: str = ""
    """A version or tag; by default the latest."""
    epochs: Whole = Field(default=1, ge=1)
    seed: Whole = Field(default=0, ge=0)
    seeds: Annotated[tuple[Annotated[Whole, Field(ge=0)], ...], FromList] = ()
    """A run for each of these, in place of `seed`."""
    init: str = ""
    """`NAME` or `NAME@RUN`: the run whose weights this one starts from."""
    clip_grad: float = Field(default=0, ge=0)
    gradient_accumulation_steps: Whole = Field(default=1, ge=1)
    engine: Annotated[Literal["auto", "triton", "torch", "minkowski"], AnyCase] = "auto"
    device: Annotated[Literal["auto", "cuda", "cpu"], AnyCase] = "auto"

    prediction_keys: ClassVar[set[str]] = set()
    """The settings that change how a model predicts, and not its weights."""

    @field_validator("init")
    @classmethod
    def _names_a_run(cls, init: str) -> str:
        name, at, run = init.strip().partition("@")
        if (name or at) and not (NAME.fullmatch(name) and (run.isalnum() or not at)):
            raise ValueError("it should be NAME or NAME@RUN, as `scan2part runs` lists them")
        return name + at + run.lower()

    @model_validator(mode="after")
    def _seeds_agree(self) -> Self:
        if self.seeds and self.seed:
            raise ValueError("set seed or seeds, not both")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds has a seed twice")
        return self

    def per_seed(self) -> list[Self]:
        """The settings of each of its runs."""
        return [self.model_copy(update={"seed": seed, "seeds": ()}) for seed in self.seeds or [self.seed]]

    @property
    def follows(self) -> str:
        """The experiment whose newest run it starts from; "" if there is none, or `init` names one run."""
        return "" if "@" in self.init else self.init

    @property
    def own_network(self) -> str:
        """`module:Class`, or "" for a built-in network."""
        return ""

    @property
    def recipe(self) -> dict[str, Any]:
        """The settings that decide what is learned from a version. Weights are the same on any engine or device."""
        return self.model_dump(mode="json", exclude={"preset", "dataset", "seeds", "engine", "device", "cache_gb"})

    def can_continue(self, earlier: "BaseExperiment") -> bool:
        """Whether training may go on from a checkpoint of `earlier`: only `epochs` may rise."""
        free = earlier.model_dump(mode="json", include={"epochs", *self.prediction_keys})
        return self.epochs >= earlier.epochs and self.recipe | free == earlier.recipe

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
