"""The experiments behind the paper's tables. One table of the settings stands for them all."""

from collections.abc import Mapping
from typing import Any

from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_core.dataset.version import open_dataset
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.experiment.suite import Suite, Tables
from scan2part_training.voxels.recipes import SUITE
from scan2part_training.voxels.record import Evaluation
from scan2part_training.voxels.tables import PaperTables


class PaperSuite(Suite):
    preset = "paper-tables"

    def tables(self, settings: Settings) -> Tables:
        """The paper protocol implies one, named `paper`."""
        return super().tables(settings) or ({"paper": {}} if settings.protocol == "paper" else {})

    def members(self, table: Mapping[str, Any], settings: Settings) -> Tables:
        """Those whose voxel size is built."""
        built = (None, *settings.voxels.sizes_cm)
        chosen = {member: keys for member, keys in SUITE.items() if keys.get("size_cm") in built}
        return {member: keys | dict(table) | {"preset": keys["preset"]} for member, keys in chosen.items()}

    def sheets(self, home: Home, name: str, scores: Mapping[str, Evaluation]) -> list[Sheet]:
        return PaperTables(scores, open_dataset(home, next(iter(scores.values())).dataset), name).sheets()
