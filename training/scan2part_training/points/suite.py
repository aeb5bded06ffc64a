"""The experiments behind the IAM paper's tables. One table of the settings stands for them all."""

from collections.abc import Mapping
from typing import Any

from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_core.labels.benchmark_classes import PAPER_CATEGORIES, PARTNET_LEVELS, partnet_category
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.experiment.suite import Suite, Tables
from scan2part_training.points.recipes import ABLATION, AREAS, ablation_member
from scan2part_training.points.record import PointScores
from scan2part_training.points.tables import paper_tables


class IamSuite(Suite):
    preset = "iam-tables"

    def members(self, table: Mapping[str, Any], settings: Settings) -> Tables:
        """A suite's `data` and `category`, each one name or a list, choose among them. Its other keys apply to all."""
        found: Tables = {}
        for data in _listed(table.get("data", ["scannet", "s3dis", "partnet"])):
            match str(data).strip().lower():
                case "scannet":
                    found |= {ablation_member(preset): {"preset": preset} for preset in ABLATION}
                case "s3dis":
                    found |= {f"s3dis_{area}": {"preset": "iam-s3dis", "test_area": area} for area in AREAS}
                case "partnet":
                    for name in map(str, map(partnet_category, _listed(table.get("category", list(PAPER_CATEGORIES))))):
                        keys = {"preset": "iam-partnet", "category": name}
                        found |= {f"{name}_{level}": keys | {"level": level} for level in PARTNET_LEVELS.get(name, [1])}
                case _:  # our own dataset; or a mistake, which the member's validation names
                    found |= {f"parts_{level}": {"preset": "iam", "data": data, "level": level} for level in (1, 2, 3)}
        shared = {key: value for key, value in table.items() if key not in ("preset", "data", "category")}
        return {member: shared | keys for member, keys in found.items()}

    def sheets(self, home: Home, name: str, scores: Mapping[str, PointScores]) -> list[Sheet]:
        return paper_tables(scores, name)


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) and value else [value]
