"""`results` and `iam_results`: the scores of a family's experiments, and its paper's tables."""

from typing import Any

import dagster as dg

from scan2part_assets.metadata import whole_table
from scan2part_assets.resources import Workspace, plain_failures
from scan2part_core.base.digest import digest_values
from scan2part_training.metrics.spread import as_text
from scan2part_training.runs.results import result_sheets

RESULTS = {"voxels": "results", "points": "iam_results"}
"""The asset, and the job of the same name, of each family."""


def results_asset(workspace: Workspace, family: str, experiments: list[str]) -> dg.AssetsDefinition:
    names = workspace.names
    spec = dg.AssetSpec(
        names.key(RESULTS[family]),
        deps=[names.key(f"evaluation_{name}") for name in experiments],
        description=f"The test scores of each experiment on {family}, and the paper's tables for each suite.",
        group_name=names.name("results"),
    )

    @dg.multi_asset(name=names.name(f"lay_out_{RESULTS[family]}"), specs=[spec])  # no step may be named like a job
    def lay_out() -> dg.MaterializeResult:
        with plain_failures():
            sheets = result_sheets(workspace.home, family)
        metadata: dict[str, Any] = {}
        for sheet in sheets:
            metadata |= whole_table(sheet.title, sheet.table)
            if "std" in sheet.to_json():
                metadata |= whole_table(f"{sheet.title}: mean ± std", [list(map(as_text, row)) for row in sheet.table])
            if sheet.departures:
                metadata[f"{sheet.title}: departures"] = "\n".join(sheet.departures)
        plain = [sheet.to_json() for sheet in sheets]
        metadata["sheets"] = dg.MetadataValue.json(plain)
        return dg.MaterializeResult(data_version=dg.DataVersion(digest_values(plain)), metadata=metadata)

    return lay_out
