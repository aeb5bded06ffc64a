"""Training and evaluating in a home built from simulated rooms."""

import json
import re
import shutil
import signal
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from scan2part_core import open_dataset
from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.base.ids import room_of
from scan2part_core.config.home import Home
from scan2part_core.simulate import simulate
from scan2part_core.stages.build import Build
from scan2part_training.batches import collate
from scan2part_training.data import PartDataset
from scan2part_training.runs import evaluate, find_run, list_runs, predict, remove_run, status, train
from scan2part_training.voxels.family import VoxelFamily
from tests.pipelines.commands import answer, run

SETTINGS = """
sources.root = {root}
voxels.sizes_cm = [10]
taxonomy.threshold = 100
split = {{test = 0.25, val = 0.25}}
compute.workers = 1

[experiments.tiny]
preset = "demo"
size_cm = 10
epochs = 2
device = "cpu"
"""


def build(home, **overrides):
    with Build(home, overrides) as running:
        return running.publish().dataset.version


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Four scans of three rooms."""
    pytest.importorskip("open3d")
    sources = simulate(tmp_path_factory.mktemp("sources") / "simulated", scenes=4, workers=1).folder
    home = Home.at(tmp_path_factory.mktemp("home"))
    home.settings_file.write_text(SETTINGS.format(root=json.dumps(str(sources))))
    build(home)
    return home


@pytest.fixture(scope="module")
def trained(built, tmp_path_factory):
    home = Home.at(shutil.copytree(built.path, tmp_path_factory.mktemp("trained") / "home"))
    torch.set_num_threads(1)
    return home, train(home, "tiny")


@pytest.fixture
def fresh(built, tmp_path):
    return Home.at(shutil.copytree(built.path, tmp_path / "home"))


@pytest.fixture
def home(trained, tmp_path):
    return Home.at(shutil.copytree(trained[0].path, tmp_path / "home"))


def weights(home):
    return find_run(home, "tiny").record.weights_digest


def interrupt_in(epoch):
    def progress(label, done, total):
        if label.startswith(f"epoch {epoch} "):
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("view", ["objects", "scene"])
def test_the_public_dataset_serves_the_versions_voxels(built, view):
    dataset = open_dataset(built)
    scans = PartDataset(dataset, "train", size_cm=10, view=view, colour=True)
    [batch] = DataLoader(scans, batch_size=len(scans), collate_fn=collate)
    for index, scene in enumerate(scans.scenes):
        voxels, mine = dataset.voxels(scene, 10), batch.coords[:, 0] == index
        rows = voxels.part >= 0 if view == "objects" else ~np.isnan(voxels.sdf)
        assert np.array_equal(batch.coords[mine, 1:], voxels.coords[rows])
        features = np.column_stack([5 * voxels.sdf, (voxels.rgb - 127.5) / 127.5])[rows]
        np.testing.assert_allclose(batch.features[mine], features, atol=1e-6)
        labels, background = batch.labels[mine, 1].numpy(), voxels.background[rows]
        assert np.array_equal(labels[~background], voxels.labels(2)[rows][~background])
        assert {scans.classes["2"][label] for label in labels[background]} == (
            {"background"} if view == "scene" else set()
        )


def test_a_model_records_its_origin_and_is_scored_on_every_test_voxel(trained):
    home, model = trained
    dataset = open_dataset(home)
    rooms = {split: sorted(set(map(room_of, scenes))) for split, scenes in dataset.scenes.groupby("split").scene}
    record = json.loads((home.models / "tiny" / model.run / "model.json").read_text())
    assert (record["format"], record["dataset"]) == (2, dataset.version)
    assert (record["train_rooms"], record["val_rooms"]) == (rooms["train"], rooms["val"])
    assert evaluate(home, "tiny", split="val").miou["1"] == model.curves[model.best_epoch - 1]["val_miou_1"]

    scores = json.loads(evaluate(home, "tiny").model_dump_json())
    assert (scores["dataset"], list(scores["miou"]), scores["simulated"]) == (dataset.version, ["1", "2", "3"], True)
    tested = [dataset.voxels(scene, 10) for scene in dataset.scenes.scene[dataset.scenes.split == "test"]]
    known = sum(((voxels.labels(3) >= 0) | voxels.background).sum() for voxels in tested)
    assert np.sum(scores["levels"]["3"]["confusion"]) == known


def test_training_again_does_no_work_even_on_another_engine(home, trained):
    home.update("experiments", "tiny", engine="torch")
    assert train(home, "tiny", progress=lambda *told: pytest.fail(f"it worked: {told}")) == trained[1]


def test_a_killed_run_resumes_on_its_own_version_to_the_same_weights(fresh, trained):
    killer = (
        "import os, sys, torch; from scan2part_training.runs import train; torch.set_num_threads(1)\n"
        "train(sys.argv[1], 'tiny', progress=lambda label, *_: label.startswith('epoch 2') and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", killer, fresh.path], check=False).returncode == -signal.SIGKILL
    with pytest.raises(InputError, match="has not ended"):
        evaluate(fresh, "tiny")
    fresh.update("taxonomy", threshold=400)
    assert build(fresh) != trained[1].dataset
    labels, notices = [], []
    assert (
        train(fresh, "tiny", progress=lambda label, *_: labels.append(label), notify=notices.append).dataset
        == trained[1].dataset
    )
    assert f"{trained[1].dataset}, which is older than" in notices[0]
    assert not any(label.startswith("epoch 1") for label in labels)
    assert weights(fresh) == weights(trained[0])


def test_a_threshold_edit_publishes_during_training_and_does_not_disturb_it(fresh, trained):
    published = []

    def edit(label, done, total):
        if not published:
            [record] = fresh.path.glob("models/**/model.json")  # which is what `gc` reads
            assert json.loads(record.read_text())["dataset"] == trained[1].dataset
            with pytest.raises(InputError, match="being trained already"):
                train(fresh, "tiny")
            fresh.update("taxonomy", threshold=400)
            published.append(build(fresh))

    model = train(fresh, "tiny", progress=edit)
    assert open_dataset(fresh).version == published[0] != model.dataset == evaluate(fresh, "tiny").dataset
    assert weights(fresh) == weights(trained[0])
    with pytest.raises(Scan2PartError, match=r"classes of version \w+ differ"):
        evaluate(fresh, "tiny", published[0])
    assert train(fresh, "tiny").dataset == published[0]
    run(fresh, "gc", "--remove")
    assert evaluate(fresh, f"tiny@{model.run}").dataset == model.dataset


def test_a_finished_model_stays_until_its_replacement_is_complete(home):
    before, old_weights = evaluate(home, "tiny"), weights(home)
    home.update("experiments", "tiny", colour=True)
    with pytest.raises(KeyboardInterrupt):
        train(home, "tiny", progress=interrupt_in(2))
    assert evaluate(home, "tiny") == before

    home.update("experiments", "tiny", colour=False, loss_weights=[1, 0, 0])  # the checkpoint no longer fits
    train(home, "tiny")
    assert weights(home) != old_weights
    assert list(evaluate(home, "tiny").ap50) == ["1"]
    assert [one.is_finished for one in list_runs(home)] == [True, False, True]
    assert evaluate(home, before.run) == before


def test_a_test_set_with_a_room_that_the_model_saw_is_refused(home, trained):
    for room in trained[1].train_rooms[0], trained[1].val_rooms[0]:
        (home.path / "test.txt").write_text("\n".join(scan for scan in trained[1].scans if room_of(scan) == room))
        for preset in "scannet", "authors":
            version = build(home, split={"preset": preset, "test_list": "test.txt"})
            with pytest.raises(Scan2PartError, match=f"trained or validated on: {room}"):
                evaluate(home, "tiny", version)


def test_the_authors_split_may_test_on_rescans_and_says_so(fresh):
    rescan = next(scene for scene in open_dataset(fresh).scenes.scene if scene.endswith("_01"))
    (fresh.path / "test.txt").write_text(rescan)
    train(fresh, "tiny", build(fresh, split={"preset": "authors", "test_list": "test.txt"}))
    assert evaluate(fresh, "tiny").shared_rooms == [room_of(rescan)]


def test_mistakes_get_a_message(home):
    with pytest.raises(InputError, match="did you mean tiny"):
        train(home, "tinny")
    with pytest.raises(InputError, match="scan2part train other"):
        evaluate(home, "other")
    with pytest.raises(Scan2PartError, match="cannot be an experiment"):
        evaluate(home, "../tiny")
    home.update("experiments", "tiny", size_cm=2)
    with pytest.raises(Scan2PartError, match="no voxels of 2 cm"):
        train(home, "tiny")


def test_a_record_from_a_later_release_is_named(home):
    file = find_run(home, "tiny").path / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 3}))
    with pytest.raises(InputError, match="upgrade"):
        find_run(home, "tiny")


def epochs_trained(home, **options):
    labels = []
    record = train(home, "tiny", progress=lambda label, *_: labels.append(label), **options)
    return record, sorted({int(label.split()[1]) for label in labels if label.startswith("epoch")})


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_more_epochs_and_smaller_batches_continue_an_interrupted_run_and_leave_it_whole(fresh):
    with pytest.raises(KeyboardInterrupt):
        train(fresh, "tiny", progress=interrupt_in(2))
    [parent] = list_runs(fresh)
    before = files_of(parent.path)
    fresh.update("experiments", "tiny", epochs=3, batch_voxels=3000)
    with pytest.raises(KeyboardInterrupt):
        train(fresh, "tiny", progress=interrupt_in(2))
    assert len(list_runs(fresh)) == 1  # that attempt held no work

    child, epochs = epochs_trained(fresh)
    assert (epochs, child.parent, len(child.curves)) == ([2, 3], parent.record.run, 3)
    assert files_of(parent.path) == before


def test_a_finished_run_is_continued_for_more_epochs_and_an_old_setting_costs_no_training(home, trained):
    home.update("experiments", "tiny", epochs=3)
    assert "epochs was 2 and is 3" in status(home, "tiny").reasons[0]
    assert "no longer the saved ones" in run(home, "evaluate", "tiny").stderr
    longer, epochs = epochs_trained(home)
    assert (epochs, longer.parent, status(home, "tiny").in_sync) == ([3], trained[1].run, True)

    home.update("experiments", "tiny", epochs=2)
    again, epochs = epochs_trained(home)
    assert (epochs, again.parent, weights(home)) == ([], trained[1].run, trained[1].weights_digest)
    assert status(home, "tiny").in_sync

    home.update("experiments", "tiny", batch_voxels=3000)  # no epoch is left to use them in
    assert epochs_trained(home)[1] == [1, 2]


def test_other_test_rotations_cost_no_training(home, trained):
    home.update("experiments", "tiny", test_rotations=4)
    record, epochs = epochs_trained(home)
    assert (epochs, record.parent, weights(home)) == ([], trained[1].run, trained[1].weights_digest)
    assert evaluate(home, "tiny").recipe["test_rotations"] == 4


def test_the_commands_force_list_and_remove_runs(home, trained):
    first, told = trained[1].run, run(home, "train", "tiny", "--force")
    assert re.search(r"epoch 2 of 2, loss \d+\.\d+, val score", told.stderr)
    test = answer(home, "evaluate", "tiny")
    val = answer(home, "evaluate", "tiny", "--split", "val", "--version", "latest")
    assert answer(home, "evaluate", f"tiny@{first}", "--split", "train")["run"] == f"tiny@{first}"

    new, old = answer(home, "runs")
    assert (old["run"], new["parent"], new["settings"]["epochs"]) == (first, None, 2)
    assert new["scores"] == {new["dataset"]: {"test": test, "val": val}}
    assert new["code_revision"] and new["environments"][0]["libraries"]["torch"] == metadata.version("torch")
    assert (new["environments"][0]["threads"], new["engine"]) == (torch.get_num_threads(), "torch")
    assert f"{test['mean_miou']:.3f} on test" in run(home, "runs", "tiny").stdout

    assert "NAME@RUN" in run(home, "runs", "tiny", "--remove", status=1).stderr
    assert "never changes" in run(home, "train", f"tiny@{first}", status=1).stderr
    assert "no run '../x'" in run(home, "runs", "tiny@../x", "--remove", status=1).stderr
    run(home, "runs", f"tiny@{new['run']}", "--remove")
    assert [one["run"] for one in answer(home, "runs", "tiny")] == [first]


def test_sync_follows_the_version_the_pin_and_the_training_revision(home, trained, monkeypatch):
    home.update("taxonomy", threshold=400)
    build(home)
    assert (status(home, "tiny").in_sync, status(home, "tiny").dataset) == (False, trained[1].dataset)
    home.update("experiments", "tiny", dataset=trained[1].dataset)
    assert status(home, "tiny").in_sync

    monkeypatch.setattr(VoxelFamily, "revision", VoxelFamily.revision + 1)
    assert not status(home, "tiny").in_sync
    assert epochs_trained(home)[1] == [1, 2]
    assert status(home, "tiny").in_sync


def test_gc_keeps_a_version_that_a_run_was_scored_on(home):
    home.update("taxonomy", threshold=101)
    scored = evaluate(home, "tiny", build(home)).dataset
    home.update("taxonomy", threshold=400)
    build(home)
    assert answer(home, "gc")["kept"][scored] == ["model tiny"]


def zero_a_block(file):
    with file.open("r+b") as stream:
        stream.seek(file.stat().st_size // 2)
        stream.write(bytes(4096))


def test_damaged_weights_and_checkpoints_are_found(home):
    damaged = find_run(home, "tiny")
    zero_a_block(damaged.weights)
    assert str(damaged.weights) in run(home, "verify", "--no-sources", status=1).stdout
    with pytest.raises(InputError, match="checksum"):
        evaluate(home, "tiny")
    assert epochs_trained(home)[1] == [1, 2]

    zero_a_block(find_run(home, "tiny").checkpoint)
    home.update("experiments", "tiny", epochs=3)
    with pytest.raises(InputError, match="checksum"):
        train(home, "tiny")


def test_a_val_split_with_a_training_room_is_refused_and_the_train_split_is_announced(home, trained):
    dataset = open_dataset(home, build(home, split={"val": 0.5}))
    assert set(map(room_of, dataset.scenes.scene[dataset.scenes.split == "val"])) & set(trained[1].train_rooms)
    with pytest.raises(Scan2PartError, match=r"val split .* was trained on"):
        evaluate(home, "tiny", dataset.version, "val")
    assert "scores are too high" in run(home, "evaluate", "tiny", "--split", "train").stderr


def test_a_runs_folder_predicts_in_another_home(trained, tmp_path):
    source, other = find_run(trained[0], "tiny"), Home.at(tmp_path)
    other.create()
    shutil.copytree(source.path, other.models / "borrowed" / source.path.name)
    scan = min(Path(trained[0].settings().sources.root).rglob("*_vh_clean_2.ply"))
    assert np.array_equal(predict(other, "borrowed", scan).labels["3"], predict(trained[0], "tiny", scan).labels["3"])


def test_a_format_1_model_is_a_run_that_is_never_rewritten(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.zip", tmp_path)
    home, expected = Home.at(tmp_path), json.loads((tmp_path / "expected.json").read_text())
    before = files_of(home.models)
    [old] = answer(home, "runs")
    home.update("experiments", "net", epochs=1)
    new = train(home, "net")
    assert evaluate(home, f"net@{old['run']}").miou == pytest.approx(expected["miou"], abs=0.01)
    assert [one["run"] for one in answer(home, "runs")] == [new.run, old["run"]]
    assert before.items() <= files_of(home.models).items()

    remove_run(home, f"net@{old['run']}")
    assert not any(file.exists() for file in before)
    assert evaluate(home, "net").run == f"net@{new.run}"
