"""`results`: the scores of every experiment on voxels, and the paper's tables."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TypeVar

import dagster as dg
from pydantic import ValidationError

from scan2part_assets.experiments import table_metadata
from scan2part_assets.resources import ThisRun, plain_failures
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.dataset.version import open_dataset
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.metrics.scores import Scores
from scan2part_training.voxels.record import Evaluation
from scan2part_training.voxels.suite import SUITE, suites
from scan2part_training.voxels.tables import PaperTables, overview

Kind = TypeVar("Kind", bound=Scores)


def comparing(asset: str, experiments: list[str]) -> Callable[[Callable], dg.AssetsDefinition]:
    """Like `dg.asset`, but the step gets another name: Dagster loads no step that is named like a job."""

    def define(compute: Callable) -> dg.AssetsDefinition:
        deps = [f"evaluation_{name}" for name in experiments]
        spec = dg.AssetSpec(asset, deps=deps, description=compute.__doc__, group_name="results")
        return dg.multi_asset(name=f"lay_out_{asset}", specs=[spec])(compute)

    return define


def results_asset(experiments: list[str]) -> dg.AssetsDefinition:
    @comparing("results", experiments)
    def results(context: dg.AssetExecutionContext, this_run: dg.ResourceParam[ThisRun]) -> dg.MaterializeResult:
        """Each experiment's latest test scores; and, if the paper's experiments are among them, its tables."""
        with plain_failures():
            scores = {name: latest_scores(context.instance, name, Evaluation, "results") for name in experiments}
            sheets = [overview(scores)]
            for suite in suites(this_run.home.settings()):
                members = {member: scores[name] for member in SUITE if (name := f"{suite}_{member}") in scores}
                dataset = open_dataset(this_run.home, next(iter(members.values())).dataset)
                sheets += PaperTables(members, dataset, suite).sheets()
        return sheets_result(sheets)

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


def latest_scores(instance: dg.DagsterInstance, name: str, kind: type[Kind], command: str) -> Kind:
    """What `evaluation_NAME` last recorded. `command` is the one that brings it up to date."""
    event = instance.get_latest_materialization_event(dg.AssetKey(f"evaluation_{name}"))
    if event and event.asset_materialization:
        with suppress(ValidationError):  # the experiment may since have changed its family
            if (scores := kind.model_validate(event.asset_materialization.metadata["scores"].value)).split == "test":
                return scores
    raise Scan2PartError(f"{name} was not last evaluated on the test set. Run the whole job, `scan2part {command}`.")
