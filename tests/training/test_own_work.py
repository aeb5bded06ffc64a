"""A researcher's own network, fine-tuning, seeds, curves and comparisons."""

import csv
import io
import json
import shutil
import statistics
import struct
import tomllib
from pathlib import Path

import dagster as dg
import pytest
import torch
from safetensors.torch import load_file
from tensorboardX.proto.event_pb2 import Event

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.pictures import charts
from scan2part_training.experiment.sheets import Sheet, as_csv, as_latex, as_markdown
from scan2part_training.metrics.spread import Mean
from scan2part_training.runs import evaluate, find_run, list_runs, predict, remove_run, status, train
from tests import tiny
from tests.pipelines.commands import answer, run
from tests.pipelines.deployment import Deployment
from tests.test_docs import blocks
from tests.training.test_runs import interrupt_in

PAGE = Path(__file__).parents[2] / "docs/extending.md"
QUICK = {"preset": "demo", "size_cm": 10, "colour": False, "epochs": 1, "batch_voxels": 3000}


@pytest.fixture
def home(modelled, tmp_path, monkeypatch):
    for chart in "curves", "confusion":  # drawing would take most of the time
        monkeypatch.setattr(charts, chart, lambda *_: b"")
    return Home.at(shutil.copytree(modelled.path, tmp_path / "home"))


def add_own_network(home, **keys):
    [source] = [code for code in blocks(PAGE, "python") if "class PooledMlp" in code]
    [settings] = [code for code in blocks(PAGE, "toml") if "PooledMlp" in code]
    (home.path / "my_network.py").write_text(source, "utf-8")
    home.update("experiments", "mine", **QUICK | tomllib.loads(settings)["experiments"]["mine"] | keys)
    return home.path / "my_network.py"


def test_the_documented_network_runs_through_every_command(home, tmp_path):
    add_own_network(home, epochs=15)
    run(home, "train", "mine")
    scores = answer(home, "evaluate", "mine")
    assert scores["miou"]["1"] > scores["baseline_miou"]["1"] + 0.1
    scan = str(tiny.mesh_file(home.path / "sources", tiny.SCENES[0]))
    assert answer(home, "predict", "mine", scan, "--no-check", "--min-confidence", "0")["objects"]
    run(home, "view", tiny.SCENES[0], "--model", "mine", "--no-open", "--out", str(page := tmp_path / "page.html"))
    assert '"group": "Predicted"' in page.read_text("utf-8")
    assert [row[0] for row in answer(home, "results")["tables"][0]["table"][1:]] == ["room", "mine"]
    heading, *rows = answer(home, "results", "room", "mine")["tables"][0]["table"]
    assert heading[:4] == ["experiment", "epochs", "network", "version"]
    assert [row[1:3] for row in rows] == [["60", "small"], ["15", "my_network:PooledMlp"]]


def test_a_change_of_the_networks_code_makes_a_new_run_and_a_comment_does_not(home):
    file = add_own_network(home)
    first = train(home, "mine").run
    file.write_text(file.read_text() + "# A thought.\n")
    assert status(home, "mine").in_sync
    file.write_text(file.read_text().replace("64", "48"))
    assert status(home, "mine").reasons == ["the code of my_network:PooledMlp has changed since"]
    with pytest.raises(Scan2PartError, match="does not fit today's network"):
        evaluate(home, "mine")
    assert train(home, "mine").run != first
    assert load_file(find_run(home, "mine").weights)["classifier.heads.0.weight"].shape == (3, 48)


def test_a_stored_record_imports_nothing(home, modelled, tmp_path):
    file, scan = add_own_network(home), tiny.mesh_file(home.path / "sources", tiny.SCENES[0])
    train(home, "mine")
    other = Home.at(shutil.copytree(modelled.path, tmp_path / "other"))
    copy = shutil.copytree(find_run(home, "mine").path, other.models / "borrowed/run")
    (other.path / file.name).write_text(f"{file.read_text()}\nopen(__file__ + '.imported', 'w').close()\n")
    for name in "borrowed", copy:
        with pytest.raises(Scan2PartError, match="only if a home's own settings name it"):
            predict(other, name, scan, check=False)
    assert not list(other.path.glob("*.imported"))
    other.update("experiments", "trusted", network="my_network:PooledMlp")
    assert predict(other, copy, scan, check=False).classes["1"] == ["Chair", "Table"]
    assert list(other.path.glob("*.imported"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class PooledMlp", "class Other", "has no attribute 'PooledMlp'"),
        ("import torch\n", "import torch(\n", "SyntaxError"),
        ("out_channels =", "width =", "an attribute `out_channels`"),
        ("(scales, 1))", "(scales, 1))[1:]", "a row for each voxel"),
    ],
)
def test_a_mistake_in_the_network_is_named(home, old, new, message):
    file = add_own_network(home)
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(Scan2PartError, match=message):
        train(home, "mine")
    assert not list_runs(home, "mine")


def test_init_keeps_the_weights_of_the_classes_that_stay(home):
    parent = find_run(home, "room")
    home.update("taxonomy", drop=["Chair"])
    tiny.build(home)
    home.update("experiments", "tuned", **QUICK, init="room", learning_rate=1e-9)
    record = train(home, "tuned")
    assert (record.parent, record.classes["1"]) == (str(parent), ["Table", "background"])
    before, after = load_file(parent.weights), load_file(find_run(home, "tuned").weights)
    head, stem = "classifier.heads.0.weight", next(name for name in before if name.endswith("weight"))
    assert stem.startswith("backbone")
    assert torch.allclose(after[head], before[head][1:], atol=1e-6)
    assert torch.allclose(after[stem], before[stem], atol=1e-6)
    assert answer(home, "runs", "tuned")[0]["init"] == str(parent)


def test_init_gives_an_instance_head_the_weights_of_its_own_level(home):
    home.update("experiments", "fine", **QUICK, init="room", learning_rate=1e-9, loss_weights=[0, 0, 1])
    train(home, "fine")
    before, after = (load_file(find_run(home, name).weights) for name in ("room", "fine"))
    ours, theirs = (f"instance_heads.{number}.layers.0.weight" for number in (0, 2))
    assert torch.allclose(after[ours], before[theirs], atol=1e-6)


def test_a_run_that_cannot_resume_does_not_hold_back_the_version(home):
    home.update("experiments", "first", **QUICK)
    home.update("experiments", "second", **QUICK | {"epochs": 2}, init="first")
    train(home, "first")
    with pytest.raises(KeyboardInterrupt):
        train(home, "second", progress=interrupt_in(2))
    home.update("taxonomy", drop=["Chair"])
    latest = tiny.build(home)[1].version
    train(home, "first")
    assert train(home, "second").dataset == latest


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"init": "absent"}, "names no finished run"),
        ({"init": "tuned"}, "leads back to itself"),
        ({"init": "../room"}, "NAME or NAME@RUN"),
        ({"init": "room", "network": "sparseconvnet"}, "its network is small"),
        ({"init": "room", "colour": True}, "the same inputs"),
        ({"seeds": [1, 1]}, "a seed twice"),
        ({"seeds": [1, 2], "seed": 3}, "not both"),
        ({"network": "my_network.py:PooledMlp"}, "without .py"),
    ],
)
def test_settings_that_cannot_work_are_refused(home, keys, message):
    home.update("experiments", "tuned", **QUICK | keys)
    with pytest.raises(Scan2PartError, match=message):
        train(home, "tuned")


def test_a_fine_tuned_model_is_not_tested_on_rooms_that_its_parent_saw(home):
    (home.path / "test.txt").write_text(f"{find_run(home, 'room').record.train_rooms[-1]}_00")
    home.update("split", preset="scannet", test_list="test.txt")
    tiny.build(home)
    home.update("experiments", "tuned", **QUICK, init="room")
    train(home, "tuned")
    with pytest.raises(Scan2PartError, match="or the one in its `init`"):
        evaluate(home, "tuned")


def test_seeds_give_a_run_each_and_their_mean_and_deviation(home):
    home.update("experiments", "many", **QUICK, seeds=[0, 1])
    train(home, "many")
    home.update("experiments", "many", seeds=[2, 0, 1])
    assert status(home, "many").reasons == ["it has no finished run for seed 2"]
    run(home, "train", "many")
    scores, listed = answer(home, "evaluate", "many"), answer(home, "runs", "many")
    assert [one["settings"]["seed"] for one in listed] == [2, 1, 0]
    mious = [one["scores"][one["dataset"]]["test"]["miou"]["1"] for one in listed]
    mean, std = statistics.mean(mious), statistics.stdev(mious)
    assert std > 0
    assert [scores["seeds"][key]["miou"]["1"] for key in ("mean", "std")] == pytest.approx([mean, std])
    assert f"{mean:.3f} ± {std:.3f}" in run(home, "results", "many", "room", "--format", "markdown").stdout
    text = run(home, "results", "many", f"many@{listed[1]['run']}", "--format", "csv").stdout
    group, single = csv.DictReader(io.StringIO(text))
    assert (group["seed"], single["seed"], single["mIoU 1 std"]) == ("[0, 1, 2]", "1", "")
    assert [float(group["mIoU 1 std"]), float(single["mIoU 1"])] == pytest.approx([std, mious[1]])


def test_dagster_shows_seeds_and_init_in_sync_exactly_when_they_are(home):
    home.update("experiments", "room", epochs=1, seeds=[0, 1])
    home.update("experiments", "after", **QUICK, init="room")
    deployment, assets = Deployment(home, dg.DagsterInstance.ephemeral()), ["room", "after"]

    def stale():
        deployment.settle()
        colours = deployment.colours()
        assert [colours[f"model_{name}"] == "FRESH" for name in assets] == [status(home, n).in_sync for n in assets]
        names = [f"{kind}_{name}" for name in assets for kind in ("model", "evaluation")]
        return [name for name in names if colours[name] != "FRESH"]

    deployment.materialize()
    assert deployment.materialize(job="experiments").is_success
    assert stale() == []
    assert find_run(home, "after").record.parent == str(find_run(home, "room"))
    home.update("experiments", "room", seeds=[1, 0])
    assert stale() == []
    home.update("experiments", "room", seeds=[1])  # the newest run, so only the mean changes
    assert stale() == ["evaluation_room"]
    home.update("experiments", "room", seeds=[0, 1, 2])
    assert stale() == ["model_room", "evaluation_room"]
    train(home, "room")
    assert stale() == ["evaluation_room", "model_after", "evaluation_after"]
    assert deployment.materialize(job="experiments").is_success
    assert stale() == []
    remove_run(home, str(list_runs(home, "room")[1]))
    assert stale() == ["model_room", "evaluation_room"]


def scalars(folder):
    """From TensorBoard's records: a length, its checksum, an event, and its checksum."""
    [file] = folder.iterdir()
    data, found = file.read_bytes(), []
    while data:
        [length] = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        found += [(value.tag, event.step, value.simple_value) for value in event.summary.value]
    return found


def test_a_resumed_run_has_each_epoch_once_in_tensorboard(home):
    def interrupt(label, done, total):
        if label.startswith("epoch 3"):
            raise KeyboardInterrupt

    home.update("experiments", "short", **QUICK | {"epochs": 3})
    with pytest.raises(KeyboardInterrupt):
        train(home, "short", progress=interrupt)
    curves = train(home, "short").curves
    found = scalars(find_run(home, "short").tensorboard)
    for tag, key in ("train/loss", "loss"), ("val/miou_2", "val_miou_2"):
        steps, values = zip(*(entry[1:] for entry in found if entry[0] == tag), strict=True)
        assert steps == (1, 2, 3)
        assert values == pytest.approx([figures[key] for figures in curves])


def test_users_text_stays_text_in_every_format():
    name = "=a_b | <i>*50%* & \\input{x}\n[#1]"
    sheet = Sheet("_t_", [["class", "IoU"], [name, Mean.of([0.25, 0.75])], ["plain", None]], [name])
    assert r"| =a_b \| &lt;i\>\*50%\* &amp; \\input{x} \[\#1\] | 0.500 ± 0.354 |" in as_markdown(sheet).splitlines()
    assert as_markdown(sheet).startswith(r"## \_t\_")
    cell = r"=a\_b \textbar{} \textless{}i\textgreater{}{*}50\%{*} \& \textbackslash{}input\{x\} {[}\#1{]}"
    assert cell + r" & 0.500 $\pm$ 0.354 \\" in as_latex(sheet).splitlines()
    assert as_latex(sheet).splitlines()[-1].startswith("% =a_b")
    rows = list(csv.reader(io.StringIO(as_csv(sheet))))
    assert rows == [["class", "IoU", "IoU std"], [f"'{name}", "0.5", str(0.125**0.5)], ["plain", "", ""]]
    assert json.loads(json.dumps(sheet.to_json()))["std"][1] == [None, 0.125**0.5]
