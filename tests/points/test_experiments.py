"""Experiments on points, from native files to scores, through the command line and so through Dagster."""

import shutil

import numpy as np
import pytest

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.io.ply import parse_ply
from scan2part_core.io.ply_writer import ply_bytes
from scan2part_core.simulate import simulate
from scan2part_pipelines.deployment import definitions_for
from scan2part_pipelines.outline import Outline
from scan2part_training import runs
from scan2part_training.catalog import find_experiment
from scan2part_training.points import tables
from scan2part_training.points.recipes import ABLATION
from tests import tiny
from tests.pipelines.commands import answer, run
from tests.points import files
from tests.retrieval import rooms

QUICK = {"network": "small", "points": 128, "epochs": 1, "batch": 8}


def score(home, protocol, predictions, truths, *options):
    return answer(home, "score", protocol, str(predictions), str(truths), *options)


def test_all_three_simulated_datasets_run_to_the_scores_that_score_gives(tmp_path):
    pytest.importorskip("open3d")
    home = files.new_home(tmp_path, {})
    simulate(tmp_path / "sources", scenes=2, workers=1)
    shapes = tmp_path / "sources/partnet/ins_seg_h5"
    category = next(
        file.parent.name for file in sorted(shapes.glob("*/test-00.h5")) if file.with_stem("train-00").exists()
    )
    home.update("experiments", "scannet", preset="iam", **QUICK)
    home.update("experiments", "s3dis", preset="iam-s3dis", **QUICK)
    home.update("experiments", "partnet", preset="iam-partnet", category=category, level=1, test_points=512, **QUICK)
    [overview] = answer(home, "iam-results")["tables"]
    assert [row[2] for row in overview["table"][1:]] == ["simulated"] * 3

    found = {name: runs.evaluate(home, name, out=tmp_path / name) for name in ("scannet", "s3dis", "partnet")}
    classes = ["--classes", str(len(found["partnet"].per_class["iou"]))]
    again = {
        "scannet": [
            score(home, f"scannet-{task}", tmp_path / "scannet" / task, tmp_path / "scannet/truth" / task)
            for task in ("semantic", "instance")
        ],
        "s3dis": [score(home, "s3dis", tmp_path / "s3dis", tmp_path / "s3dis/truth")],
        "partnet": [
            score(home, f"partnet-{task}", tmp_path / "partnet", tmp_path / "partnet/truth", *classes)
            for task in ("semantic", "instance")
        ],
    }
    written = list((tmp_path / "partnet").rglob("*.h5"))
    assert written and all(file.match("test-*.h5") for file in written)  # all that PartNet's own scorer reads
    for name, scores in found.items():
        metrics = {key: value for one in again[name] for key, value in one.items()}
        assert {key: metrics[key] for key in scores.means} == pytest.approx(scores.means), name
        assert scores.over_defined["iou"] > 0 and not scores.partial


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    """A model that has learnt to tell a floor and two chairs apart."""
    home = files.new_home(
        tmp_path_factory.mktemp("learnt"), files.scannet() | files.scan("scene0707_00", 9, "scannet/scans_test")
    )
    home.update("experiments", "a", preset="iam", colour=False, **QUICK | {"epochs": 60, "halve_every": 80})
    runs.train(home, "a")
    return home


def test_the_model_finds_the_chairs_of_a_new_room(learnt):
    scores = answer(learnt, "evaluate", "a")
    assert scores["miou"]["1"] > 0.9 and scores["means"]["ap50"] == 1 and scores["scans"] == 1


def test_predict_labels_every_point_of_a_bare_cloud(learnt, tmp_path):
    xyz = np.vstack(files.pieces(7)) + np.array([4e5, -7e6, 12])  # as a surveyor has them
    files.write(tmp_path, {"cloud.ply": ply_bytes(xyz)})
    run(learnt, "predict", "a", str(tmp_path / "cloud.ply"), "--out", str(tmp_path / "out.ply"), "--no-check")
    out = parse_ply((tmp_path / "out.ply").read_bytes())
    assert np.array_equal(out.positions(), xyz) and (out.vertex["label_1"] == np.repeat([1, 4, 4], 150)).mean() > 0.9
    assert len({np.median(piece) for piece in np.split(out.vertex["instance"], 3)}) == 3


def test_submit_writes_scannets_files_for_the_hidden_scans(learnt, tmp_path):
    run(learnt, "submit", "a", str(tmp_path))
    listed = [line.split(" ") for line in (tmp_path / "instance/scene0707_00.txt").read_text().splitlines()]
    assert [label for _, label, _ in listed] == ["5", "5"]
    assert sorted(np.loadtxt(tmp_path / "instance" / path)[150:300].mean().round() for path, _, _ in listed) == [0, 1]
    assert set(labels := np.loadtxt(tmp_path / "semantic/scene0707_00.txt", int)) == {2, 5} and len(labels) == 452
    assert "not empty" in run(learnt, "submit", "a", str(tmp_path), status=1).output


def test_scoring_a_benchmarks_files_announces_training_rooms(learnt, tmp_path):
    for split, announced in ("train", True), ("test", False):
        runs.evaluate(learnt, "a", split=split, out=(out := tmp_path / split))
        told = run(learnt, "score", "scannet-semantic", str(out / "semantic"), str(out / "truth/semantic"))
        assert ("was trained on scene" in told.stderr) == announced


def test_a_model_is_not_tested_on_rooms_that_it_knows(learnt, tmp_path):
    swapped = files.new_home(tmp_path, files.scannet(train=["scene0011_00"], val=["scene0001_01"]))
    (tmp_path / "models").symlink_to(learnt.models)
    with pytest.raises(Scan2PartError, match="today's sources give") as refused:
        runs.evaluate(swapped, "a")
    with pytest.raises(Scan2PartError, match="trained or validated on: scene0001"):
        runs.evaluate(swapped, "a", str(refused.value).split("--version ")[1][:16])


def test_fine_tuning_on_another_fold_is_not_tested_on_the_parents_rooms(tmp_path):
    home = files.new_home(tmp_path, files.s3dis(("Area_1/office_1", "Area_2/office_2", "Area_5/office_36")))
    home.update("experiments", "five", preset="iam-s3dis", **QUICK)
    home.update("experiments", "one", preset="iam-s3dis", test_area=1, init="five", **QUICK)
    for name in "five", "one":
        runs.train(home, name)
    with pytest.raises(Scan2PartError, match="Area_1_office_1"):
        runs.evaluate(home, "one")


def test_a_rescan_of_a_local_training_room_is_no_test_scan(tmp_path):
    home, room = rooms.make_home(tmp_path), rooms.make_room()
    for scene in "lab/monday", "hall/monday 2":
        rooms.write_room(tmp_path / "sources", scene, room)
    home.update("split", test=0, val=0)
    home.update("experiments", "points", preset="iam-scan2part", **QUICK)
    tiny.build(home)
    runs.train(home, "points")
    for file in list((tmp_path / "sources/local").glob("*/*")):
        file.rename(file.with_stem(f"another {file.stem}"))
    home.update("split", test=0.5)
    with pytest.raises(Scan2PartError, match=r"trained or validated on: (lab|hall)"):
        runs.evaluate(home, "points", tiny.build(home)[1].version)


def test_one_job_lays_out_the_papers_tables(tmp_path):
    rooms = [f"Area_{area}/office_1" for area in range(1, 7)] + ["Area_1/office_2"]
    home = files.new_home(tmp_path, files.s3dis(rooms) | files.scannet() | files.partnet())
    home.update("experiments", "iam", preset="iam-tables", category="chair", test_points=128, **QUICK)
    _, *sheets = answer(home, "iam-results")["tables"]
    assert [sheet["title"][5:12] for sheet in sheets] == [f"Table {number}" for number in range(1, 6)]
    assert sheets[0]["table"][-1] == ["yes"] * 4 + ["published", 0.315, 0.504] and len(sheets[0]["table"]) == 11
    assert "epochs is 1, not 100." in sheets[0]["departures"] and sheets[4]["table"][-1][2:] == [0.795, 0.386, 0.312]
    assert sheets[1]["title"].endswith("(partial)") and "published" not in str(sheets[1]["table"])

    pooled = tmp_path / "pooled"
    for area in range(1, 7):
        runs.evaluate(home, f"iam_s3dis_{area}", out=(out := tmp_path / str(area)))
        files.write(pooled, {file.name: file.read_bytes() for file in out.rglob("*.txt")})
    metrics = score(home, "s3dis", pooled, pooled)
    assert metrics["files"] == 7 and sheets[2]["table"][1][1] == pytest.approx(metrics["oacc"])
    assert sheets[1]["table"][2][2] == pytest.approx(np.mean([metrics["per_class"]["cov"][at] for at in (1, 8)]))

    box = tiny.box((0, 0, 0), (400, 900, 400))  # a shape in millimetres, with far fewer vertices than the model reads
    files.write(tmp_path, {"shape.ply": ply_bytes(box[0].astype(np.float32), box[1].astype(np.int32))})
    assert set(runs.predict(home, "iam_Chair_3", tmp_path / "shape.ply").labels["3"]) <= {0, 1}

    simulated = runs.evaluate(home, "iam_Chair_1").model_copy(update={"simulated": True})
    [sheet] = tables.paper_tables({"Chair_1": simulated}, "iam")
    assert sheet.title.endswith("(simulated)") and len(sheet.table) == 2


def test_our_own_parts_are_scored_as_the_sparse_networks_are(home, tmp_path):
    tiny.build(home)
    home.update("experiments", "a", preset="iam-scan2part", view="scene", level=2, **QUICK | {"epochs": 2})
    run(home, "train", "a")
    ours = runs.evaluate(home, "a", out=tmp_path / "out")
    theirs = score(home, "scan2part", tmp_path / "out", home.path)
    assert (ours.dataset, ours.miou["2"], ours.means["ap50"]) == (
        theirs["dataset"],
        theirs["miou"]["2"],
        theirs["ap50"]["2"],
    )
    mesh = next((home.path / "sources").rglob("*_vh_clean_2.ply"))
    files.write(tmp_path, {"bare.ply": ply_bytes(vertices := parse_ply(mesh.read_bytes()).positions())})
    for scan in mesh, tmp_path / "bare.ply":
        found = runs.predict(home, "a", scan, check=False)
        assert len(found.labels["2"]) == len(vertices) and found.labels["2"].max() < len(found.classes["2"])


def test_a_missing_source_fails_only_its_own_experiments(home):
    def names():
        graph = definitions_for(home).resolve_asset_graph()
        return {key.path[-1] for key in graph.get_all_asset_keys()}

    before = names()
    home.update("experiments", "a", preset="iam-s3dis")
    assert names() - before == {"points_s3dis", "experiment_a", "model_a", "evaluation_a", "iam_results"}
    run(home, "build")
    assert "download s3dis" in run(home, "iam-results", status=1).output


def test_the_presets_add_one_thing_at_a_time(tmp_path):
    home = files.new_home(tmp_path, {})
    for count, preset in enumerate(ABLATION):
        home.update("experiments", "a", preset=preset, data="S3DIS")
        found = find_experiment(home, "a")
        assert [found.focal, found.context, found.centroid_loss, found.geometry] == [at < count for at in range(4)]
        assert found.learning_rate == 0.001


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"preset": "iam", "test_area": 2}, "test_area is a setting of s3dis only"),
        ({"preset": "iam-partnet", "category": "vase", "level": 2}, "Vase has no level 2"),
        ({"preset": "iam", "context": False}, "need context"),
        ({"preset": "iam", "points": 500}, "at least 1024 points"),
        ({"preset": "iam-tables", "data": ["s3ds"]}, "is 's3ds', but it should be"),
        ({"preset": "iam-tables", "category": ["Sofa"]}, "'Sofa' is not one of"),
    ],
)
def test_settings_that_are_refused(tmp_path, keys, message):
    home = files.new_home(tmp_path, {})
    home.update("experiments", "a", **keys)
    with pytest.raises(Scan2PartError, match=message):
        Outline.of(home, home.settings())


def test_a_model_of_points_is_fine_tuned_with_seeds(learnt, tmp_path):
    home = Home.at(shutil.copytree(learnt.path, tmp_path / "home"))
    home.update("experiments", "b", preset="iam", colour=False, init="a", seeds=[0, 1], learning_rate=1e-5, **QUICK)
    runs.train(home, "b")
    seeds = runs.evaluate(home, "b").seeds
    assert len(seeds.runs) == 2 and seeds.mean["miou"]["1"] > 0.8  # after one epoch
