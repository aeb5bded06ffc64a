"""The experiments behind the IAM paper's tables. One table of the settings stands for them all."""

from collections.abc import Mapping
from typing import Any

from scan2part_core.config.settings import Settings
from scan2part_core.labels.benchmark_classes import PAPER_CATEGORIES, PARTNET_LEVELS, partnet_category
from scan2part_training.experiment.settings import preset_of
from scan2part_training.points.recipes import ABLATION

SUITE_PRESET = "iam-tables"
AREAS = range(1, 7)

Tables = dict[str, dict[str, Any]]


def suites(settings: Settings) -> Tables:
    """The tables that stand for the paper's experiments."""
    return {name: table for name, table in settings.experiments.items() if preset_of(table) == SUITE_PRESET}


def ablation_member(preset: str) -> str:
    return "scannet_" + (preset.partition("-")[2] or "full")


def members(table: Mapping[str, Any]) -> Tables:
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


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) and value else [value]
