"""Scoring a folder of anyone's predictions."""

import json
import shutil

import numpy as np
import pytest

from scan2part_core import open_dataset
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_training.runs import evaluate, find_run
from scan2part_training.scoring import score_folder
from tests import tiny
from tests.pipelines.commands import run


@pytest.fixture(scope="module")
def evaluated(modelled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predictions")
    return evaluate(modelled, "room", split="train", out=folder), folder


@pytest.fixture
def folder(evaluated, tmp_path):
    return shutil.copytree(evaluated[1], tmp_path / "copy")


def rewrite(file, change):
    with np.load(file) as stored:
        arrays = change(dict(stored))
    np.savez(file, **{name: values for name, values in arrays.items() if values is not None})


def test_it_equals_evaluate_whatever_the_order_of_rows(modelled, evaluated, folder):
    want = evaluated[0].model_dump(exclude={"recipe"})
    assert want["ap50"]["1"] > 0
    assert score_folder(folder, modelled).model_dump() == want
    for file in folder.glob("*.npz"):
        rewrite(file, lambda arrays: {name.upper(): values[::-1].astype(float) for name, values in arrays.items()})
    assert score_folder(folder, modelled.path).model_dump() == want


def test_the_truth_scores_one_and_may_cover_more_voxels_than_the_view(modelled, tmp_path):
    dataset = open_dataset(modelled)
    for scene in dataset.scenes.scene:
        voxels = dataset.voxels(scene, 10)
        arrays = {f"label_{level}": voxels.labels(level) for level in (1, 2, 3)}
        np.savez(tmp_path / f"{scene}.npz", coords=voxels.coords, instance_3=voxels.instances(3), **arrays)
    scores = score_folder(tmp_path, modelled, size_cm=10)
    assert (scores.split, scores.view, scores.mean_miou, scores.ap50, scores.agreement) == (
        "test",
        "objects",
        1,
        {"3": 1},
        1,
    )


def test_a_missing_scan_is_refused_by_name(modelled, folder):
    (file := max(folder.glob("*.npz"))).unlink()
    with pytest.raises(Scan2PartError, match=f"lacks 1 of .*{file.stem}"):
        score_folder(folder, modelled)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: {name: values[1:] for name, values in a.items()}, "coords lacks 1 of"),
        (
            lambda a: {name: np.concatenate([values, values[:2]]) for name, values in a.items()},
            "2 rows of coords repeat",
        ),
        (lambda a: a | {"label_2": None}, "no array label_2"),
        (lambda a: a | {"label_1": a["label_1"] + 40}, "label_1 holds 4"),
        (lambda a: a | {"label_1": a["label_1"][1:]}, "label_1 has the shape"),
        (lambda a: a | {"coords": a["coords"] * 0.1}, "whole numbers"),
        (lambda a: a | {"confidence_1": a["confidence_1"] * np.nan}, "finite numbers"),
        (lambda a: a | {"instance_1": None}, "instances at other levels"),
        (lambda a: a | {"label_1": a["label_1"].astype(object)}, "plain arrays"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(modelled, folder, change, message):
    rewrite(file := max(folder.glob("*.npz")), change)
    with pytest.raises(Scan2PartError, match=f"{file.name}\n.*{message}"):
        score_folder(folder, modelled)


def test_evaluate_writes_only_into_an_empty_folder(modelled, folder):
    with pytest.raises(Scan2PartError, match="not empty"):
        evaluate(modelled, "room", out=folder)


def test_training_rooms_are_announced_and_refused_in_another_versions_test_split(modelled, folder, tmp_path):
    trained = find_run(modelled, "room").record
    told = run(modelled, "score", "scan2part", str(folder), str(modelled.path))
    assert f"trained on {len(trained.train_rooms)} of these" in told.stderr

    home = Home.at(shutil.copytree(modelled.path, tmp_path / "home"))
    (home.path / "test.txt").write_text(max(folder.glob("*.npz")).stem)
    home.update("split", preset="scannet", test_list="test.txt")
    other, notices = tiny.build(home)[1].version, []
    with pytest.raises(Scan2PartError, match="trained or validated on"):
        score_folder(folder, home, version=other, split="test")

    heading = json.loads((folder / "predictions.json").read_text())
    del heading["model"]  # as another tool writes it
    (folder / "predictions.json").write_text(json.dumps(heading))
    with pytest.raises(Scan2PartError, match="trained or validated on"):
        score_folder(folder, home, version=other, split="test", notify=notices.append)
    assert f"taken to be trained on version {trained.dataset}" in notices[0]
