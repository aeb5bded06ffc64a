"""What the card and the viewer say of a version's objects."""

import json
import shlex
from typing import Any

import pandas as pd

from scan2part_core.dataset.version import Dataset
from scan2part_core.stages.catalog import LABELLED
from scan2part_core.stages.occurrences import POOR_FIT

_CHANGES = ("drop", "shift_m", "rotate_deg", "scale", "shape")


def worst_first(objects: pd.DataFrame) -> pd.DataFrame:
    """Rows of `Dataset.objects`, each placed by its worst rank in confidence, misfit and fit; unmeasured ones last.

    Much of a well-placed bed or cabinet is hidden, so beside a confidence, fit counts only if it is poor.
    """
    figures = objects[["confidence", "misfit_m", "fit"]].astype(float)
    figures["fit"] = figures.fit.where(figures.confidence.isna() | (figures.fit < POOR_FIT))
    ranks = (figures * [1, -1, 1]).rank(method="first")
    return objects.loc[ranks.min(axis=1).sort_values(kind="stable").index]


def describe(row: Any) -> dict[str, Any]:
    """A row of `Dataset.objects` in words. `figures` and `facts` leave out what the version does not record."""
    figures = {
        "misfit": None if pd.isna(row.misfit_m) else f"{100 * row.misfit_m:.1f} cm",
        "confidence": None if pd.isna(row.confidence) else f"{row.confidence:.2f}",
        "fit": None if pd.isna(row.fit) else f"{row.fit:.0%}",
    }
    if figures["confidence"] and not figures["misfit"]:
        figures["misfit"] = "no match"
    facts = {"placed by": row.placed_by, "PartNet shape": row.anno_id, "ShapeNet model": row.model_id}
    return {
        "number": int(row.object),
        "name": f"Object {row.object}" if pd.isna(row.category) else f"{row.category} {row.object}",
        "status": None if row.status == LABELLED else row.status,
        "poor": bool(figures["fit"] and row.fit < POOR_FIT),
        "figures": [(name, text) for name, text in figures.items() if text],
        "facts": [(name, text) for name, text in facts.items() if pd.notna(text)],
    }


def corrections(dataset: Dataset) -> list[dict[str, Any]]:
    """Each correction as it was written, with its `change` in one line."""
    return [record | {"change": _change(record)} for record in dataset.correction_records()]


def view_command(dataset: Dataset, scene: str, number: int | None = None) -> str:
    options = ["--version", dataset.version, *([] if number is None else ["--object", str(number)])]
    return shlex.join(["scan2part", "view", *([*options, "--", scene] if scene[0] == "-" else [scene, *options])])


def _change(record: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {json.dumps(record[key])}" for key in _CHANGES if key in record)
