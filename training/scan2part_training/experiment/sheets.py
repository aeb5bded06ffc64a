"""Tables that set the scores of several experiments side by side."""

from dataclasses import dataclass

from scan2part_training.metrics.scores import Table


@dataclass(frozen=True)
class Sheet:
    title: str
    table: Table
    departures: list[str]
    """How these figures' making differs from the paper's."""
