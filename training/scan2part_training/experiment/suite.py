"""A suite is one table of the settings that stands for all of a paper's experiments."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_training.experiment.settings import preset_of
from scan2part_training.experiment.sheets import Sheet

Tables = dict[str, dict[str, Any]]
"""Tables of the settings, by name."""


class Suite(ABC):
    preset: str

    def tables(self, settings: Settings) -> Tables:
        """The tables of the settings that ask for this suite."""
        return {name: table for name, table in settings.experiments.items() if preset_of(table) == self.preset}

    @abstractmethod
    def members(self, table: Mapping[str, Any], settings: Settings) -> Tables:
        """The experiments that one such table stands for. Its keys apply to them all."""

    @abstractmethod
    def sheets(self, home: Home, name: str, scores: Mapping[str, Any]) -> list[Sheet]:
        """The paper's tables, from each member's test scores."""
