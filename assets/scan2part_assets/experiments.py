"""`model_NAME` and `evaluation_NAME`, for each experiment in the settings. Only a person starts them."""

import os
import re
from typing import Any

import dagster as dg
import pandas as pd
from pydantic import Field

from scan2part_assets.metadata import picture, preview
from scan2part_assets.resources import ThisRun, plain_failures
from scan2part_core.base.digest import digest_values
from scan2part_core.pictures import charts
from scan2part_training import runs
from scan2part_training.experiment.record import ModelRecord
from scan2part_training.metrics.scores import Scores, Table
from scan2part_training.scoring.leakage import Notify, to_stderr

GROUP = "experiments"


class Training(dg.Config):
    version: str | None = Field(None, description="by default: an interrupted run's, the experiment's, or the latest")
    force: bool = Field(False, description="train a new run from the start")


class Evaluating(dg.Config):
    version: str | None = Field(None, description="by default the one that the model was trained on")
    split: str = Field("test", description="train, val or test")
    out: str | None = Field(None, description="a folder to write the predictions into")


def experiment_assets(name: str, upstream: list[str]) -> list[dg.AssetsDefinition]:
    # A pool admits one step at a time, across runs and processes. Each choice of GPUs has its own.
    pool = re.sub(r"\W", "_", f"gpu_{os.environ.get('CUDA_VISIBLE_DEVICES', '0')}", flags=re.ASCII)
    common: dict[str, Any] = {"group_name": GROUP, "kinds": {"pytorch"}, "pool": pool}

    @dg.asset(name=f"model_{name}", deps=upstream, **common)
    def model(
        context: dg.AssetExecutionContext, config: Training, this_run: dg.ResourceParam[ThisRun]
    ) -> dg.MaterializeResult:
        """The experiment's network, trained on one dataset version. An interrupted run resumes."""
        this_run.release()
        with plain_failures():
            trained = runs.train(
                this_run.home,
                name,
                config.version,
                force=config.force,
                progress=this_run.progress,
                notify=_notifier(context),
            )
            folder = runs.find_run(this_run.home, f"{name}@{trained.run}").path
        metadata = _model_metadata(trained) | {"folder": folder}
        return dg.MaterializeResult(data_version=dg.DataVersion(trained.run), metadata=metadata)

    @dg.asset(name=f"evaluation_{name}", deps=[model], **common)
    def evaluation(
        context: dg.AssetExecutionContext, config: Evaluating, this_run: dg.ResourceParam[ThisRun]
    ) -> dg.MaterializeResult:
        """The model's scores on the test split: by level and by class."""
        this_run.release()
        with plain_failures():
            scores = runs.evaluate(
                this_run.home,
                name,
                config.version,
                config.split,
                out=config.out,
                progress=this_run.progress,
                notify=_notifier(context),
            )
        version = dg.DataVersion(digest_values(scores.model_dump(mode="json")))
        return dg.MaterializeResult(data_version=version, metadata=_evaluation_metadata(scores))

    return [model, evaluation]


def _notifier(context: dg.AssetExecutionContext) -> Notify:
    """Notices go to the run's log and to the terminal."""

    def notify(notice: str) -> None:
        context.log.warning(notice)
        to_stderr(notice)

    return notify


def _model_metadata(model: ModelRecord) -> dict[str, Any]:
    curves = pd.DataFrame(model.curves).set_index("epoch")
    metadata = {
        "run": model.run,
        "dataset": model.dataset,
        "epochs": len(curves),
        "best epoch": model.best_epoch,
        "engine": model.engine,
        "train rooms": len(model.train_rooms),
        "val rooms": len(model.val_rooms),
        "record": dg.MetadataValue.json(model.model_dump(mode="json")),
        "loss": picture(charts.curves({"loss": curves.loss}, "epoch", "loss")),
    }
    if scores := dict(curves.filter(regex="^val").items()):
        metadata["validation"] = picture(charts.curves(scores, "epoch", "score on val"))
    return metadata


def _evaluation_metadata(scores: Scores) -> dict[str, Any]:
    tables = {"summary": scores.summary()} | scores.tables()
    return {
        "run": scores.run,
        "dataset": scores.dataset,
        "split": scores.split,
        "simulated": scores.simulated,
        **{title: table_metadata(table) for title, table in tables.items()},
        **{title: picture(png) for title, png in scores.pictures().items()},
        "scores": dg.MetadataValue.json(scores.model_dump(mode="json")),
    }


def table_metadata(table: Table) -> dg.MetadataValue:
    return preview(pd.DataFrame(table[1:], columns=table[0]).round(3), len(table))
