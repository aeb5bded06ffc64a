"""The experiments behind the paper's tables. One table of the settings stands for them all. No torch is needed."""

from collections.abc import Mapping, Sequence
from typing import Any

from scan2part_core.config.settings import Settings
from scan2part_training.experiment.settings import preset_of
from scan2part_training.voxels import recipes

SUITE_PRESET = "paper-tables"
PAPER_PRESET = "mtt-123-coarse"


def _by_grain(name: str, preset: str = "", **keys: Any) -> dict[str, dict[str, Any]]:
    """A model for each level."""
    return {
        f"{name}_{grain}": {"preset": preset.format(grain), "loss_weights": weights, **keys}
        for grain, weights in recipes.GRAINS.items()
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


def suites(settings: Settings) -> dict[str, dict[str, Any]]:
    """The tables that stand for the paper's experiments. The paper protocol implies one, named `paper`."""
    found = {name: table for name, table in settings.experiments.items() if preset_of(table) == SUITE_PRESET}
    return found or ({"paper": {}} if settings.protocol == "paper" else {})


def members(table: Mapping[str, Any], sizes_cm: Sequence[int]) -> dict[str, dict[str, Any]]:
    """Those whose voxel size is built. The suite's keys apply to all."""
    chosen = {member: keys for member, keys in SUITE.items() if keys.get("size_cm") in (None, *sizes_cm)}
    return {member: keys | dict(table) | {"preset": keys["preset"]} for member, keys in chosen.items()}
