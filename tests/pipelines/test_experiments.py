"""Experiments as assets and commands."""

import threading

import dagster as dg
import pytest

from scan2part_core import open_dataset
from scan2part_pipelines.deployment import definitions_for
from scan2part_pipelines.instance import open_instance
from scan2part_pipelines.launch import launch
from tests import tiny
from tests.pipelines.commands import answer, run


@pytest.fixture
def version(home):
    home.update("experiments", "quick", preset="mtt-123-coarse", network="small", epochs=2)
    return tiny.build(home)[1].version


def test_each_experiment_is_two_assets_that_no_build_touches(home, version):
    definitions = definitions_for(home)
    graph, model = definitions.resolve_asset_graph(), dg.AssetKey("model_quick")
    assert graph.get(model).parent_keys == {dg.AssetKey("dataset"), dg.AssetKey("experiment_quick")}
    assert graph.get(dg.AssetKey("evaluation_quick")).parent_keys == {model}
    assert graph.get(model).pools == {"gpu_0"}
    assert model not in definitions.resolve_job_def("build").asset_layer.selected_asset_keys


def test_train_and_evaluate(home, version):
    assert "scan2part train quick" in run(home, "evaluate", "quick", status=1).stderr
    assert "did you mean quick" in run(home, "train", "quik", status=1).stderr
    assert len(answer(home, "train", "quick")["curves"]) == 2
    scores = answer(home, "evaluate", "quick")
    assert (scores["dataset"], list(scores["miou"])) == (version, ["1", "2", "3"])
    assert f"{scores['miou']['3']:.3f}" in run(home, "evaluate", "quick").stdout
    with open_instance(home.path / ".dagster") as instance:
        model, evaluation = (
            instance.get_latest_materialization_event(dg.AssetKey(name)).asset_materialization.metadata
            for name in ("model_quick", "evaluation_quick")
        )
    assert "image/png" in model["validation"].value
    assert "image/png" in evaluation["confusion at level 2"].value
    assert [row.data["class"] for row in evaluation["classes at level 1"].records] == ["Chair", "Table"]


def test_a_threshold_edit_publishes_while_a_model_trains(home, version):
    training, published, outcomes = threading.Event(), threading.Event(), []

    def pause(label, done, total):
        training.set()
        assert published.wait(120)

    trainer = threading.Thread(target=lambda: outcomes.append(launch(home, "experiments", progress=pause)))
    trainer.start()
    try:
        assert training.wait(120)
        home.update("taxonomy", threshold=700)
        assert not launch(home, "build").errors
        assert version in answer(home, "gc", "--remove")["kept"]
    finally:
        published.set()
        trainer.join()
    assert open_dataset(home).version != version
    assert not outcomes[0].errors
    assert list(answer(home, "runs", "quick")[0]["scores"]) == [version]
    assert "classes" in run(home, "evaluate", "quick", "--version", "latest", status=1).stderr


def test_the_demo_leaves_a_home_with_real_sources_alone(home, sources):
    before = {file: file.stat().st_mtime_ns for file in sources.rglob("*")}
    run(home, "demo", "--no-train", status=1)
    home.update("sources", root="/data/real")
    assert "--home" in run(home, "demo", "--no-train", status=1).stderr
    assert {file: file.stat().st_mtime_ns for file in sources.rglob("*")} == before


def test_the_demo_runs_from_nothing_to_scores(tmp_path):
    home = tiny.Home.at(tmp_path)
    home.create()
    home.update("experiments", "demo", preset="demo", epochs=1)
    told = run(home, "demo", "--scenes", "5").stdout
    assert "simulated test scans" in told
    assert open_dataset(home).version in next(home.path.rglob("*.html")).read_text()


def test_the_ui_can_load_a_home_with_every_kind_of_experiment(home):
    home.update("experiments", "paper", preset="paper-tables")
    home.update("experiments", "iam", preset="iam-tables", data=["scannet", "s3dis", "partnet", "scan2part"])
    definitions = definitions_for(home)
    dg.Definitions.validate_loadable(definitions)
    jobs = {job.name for job in definitions.resolve_all_job_defs()}
    assert jobs >= {"build", "experiments", "results", "iam_results"}
