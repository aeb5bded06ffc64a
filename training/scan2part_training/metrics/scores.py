"""The form of every result."""

from abc import abstractmethod
from typing import Any

from pydantic import BaseModel, ConfigDict

Table = list[list[Any]]
"""Rows of text and numbers, the first being the heading. Floats are fractions; None is unknown."""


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

    @abstractmethod
    def summary(self) -> Table:
        """What `evaluate` prints without `--json`."""

    def tables(self) -> dict[str, Table]:
        """More for the UI, by title."""
        return {}

    def pictures(self) -> dict[str, bytes]:
        """PNGs for the UI, by title."""
        return {}
