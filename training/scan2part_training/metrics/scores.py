"""The form of every result."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from scan2part_training.metrics.spread import deviations, over_seeds

Table = list[list[Any]]
"""Rows of text and numbers, the first being the heading. Floats are fractions; None is unknown."""


class SeedScores(BaseModel, frozen=True):
    """The main scores of an experiment's runs, one for each seed, under the keys that a single run's have."""

    runs: list[str]
    mean: dict[str, Any]
    std: dict[str, Any]
    """The sample standard deviation."""


class Scores(BaseModel):
    """What `evaluate --json` prints."""

    model_config = ConfigDict(frozen=True)

    dataset: str
    split: str
    scans: int
    simulated: bool
    miou: dict[str, float | None]
    """By level."""
    run: str | None = None
    """`NAME@RUN`, if a run of ours made the predictions."""
    shared_rooms: list[str] = []
    """Rooms of this split that the model was trained or validated on."""
    seeds: SeedScores | None = None
    """For an experiment with `seeds`. The other fields are then its newest run's."""

    main_keys: ClassVar[set[str]] = {"miou"}

    @abstractmethod
    def summary(self) -> Table:
        """What `evaluate` prints without `--json`."""

    def tables(self) -> dict[str, Table]:
        """More for the UI, by title."""
        return {}

    def pictures(self) -> dict[str, bytes]:
        """PNGs for the UI, by title."""
        return {}


def with_seeds(scores: Sequence[Scores]) -> Scores:
    """The first, with the means of all if there are several."""
    if len(scores) == 1:
        return scores[0]
    means = over_seeds([one.model_dump(include=one.main_keys) for one in scores])
    seeds = SeedScores(runs=[str(one.run) for one in scores], mean=means, std=deviations(means))
    return scores[0].model_copy(update={"seeds": seeds})
