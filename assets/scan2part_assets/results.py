"""`results`: the scores of every experiment on voxels, and the paper's tables."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import dagster as dg

from scan2part_assets.experiments import table_metadata
from scan2part_assets.resources import ThisRun, plain_failures
from scan2part_core.base.digest import digest_values
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.runs.results import result_sheets


def comparing(asset: str, experiments: list[str]) -> Callable[[Callable], dg.AssetsDefinition]:
    """Like `dg.asset`, but the step gets another name: Dagster loads no step that is named like a job."""

    def define(compute: Callable) -> dg.AssetsDefinition:
        deps = [f"evaluation_{name}" for name in experiments]
        spec = dg.AssetSpec(asset, deps=deps, description=compute.__doc__, group_name="results")
        return dg.multi_asset(name=f"lay_out_{asset}", specs=[spec])(compute)

    return define


def results_asset(experiments: list[str]) -> dg.AssetsDefinition:
    @comparing("results", experiments)
    def results(this_run: dg.ResourceParam[ThisRun]) -> dg.MaterializeResult:
        """Each experiment's latest test scores; and, if the paper's experiments are among them, its tables."""
        with plain_failures():
            return sheets_result(result_sheets(this_run.home, "voxels"))

    return results


def sheets_result(sheets: list[Sheet]) -> dg.MaterializeResult:
    metadata: dict[str, Any] = {}
    for sheet in sheets:
        metadata[sheet.title] = table_metadata(sheet.table)
        if sheet.departures:
            metadata[f"{sheet.title}: departures"] = "\n".join(sheet.departures)
    plain = [asdict(sheet) for sheet in sheets]
    metadata["sheets"] = dg.MetadataValue.json(plain)
    return dg.MaterializeResult(data_version=dg.DataVersion(digest_values(plain)), metadata=metadata)
