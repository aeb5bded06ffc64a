"""`scan2part score`, on each benchmark's own files."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from scan2part_pipelines.cli import main
from scan2part_training.protocols.columns import parse_integers, parse_mask
from tests import tiny
from tests.pipelines.commands import answer, run
from tests.points.files import hdf5, write
from tests.protocols import direct, reference
from tests.protocols.cases import PROTOCOLS, generate, scenes


def lines(*columns):
    return "".join(" ".join(str(int(value)) for value in row) + "\n" for row in zip(*columns, strict=True))


def instance_files(name, truth, masks, labels, confidences):
    listed = "".join(f"masks/{name}_{at}.txt {labels[at]} {float(confidences[at])}\n" for at in range(len(masks)))
    files = {f"pred/masks/{name}_{at}.txt": lines(mask) for at, mask in enumerate(masks)}
    return files | {f"pred/{name}.txt": listed, f"gt/{name}.txt": lines(truth)}


def score(folder, protocol, files, *options, status=0):
    write(folder, files)
    words = ["score", protocol, str(folder / "pred"), str(folder / "gt"), *options]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in options and not status else result.output


def as_files(protocol, arrays):
    files = {}
    for at in range(int(arrays["num_scenes"])):
        one = {key.removesuffix(f"_{at}"): arrays[key] for key in arrays if key.endswith(f"_{at}")}
        if protocol == "scannet-semantic":
            files |= {f"{side}/s{at}.txt": lines(one[side]) for side in ("pred", "gt")}
        elif protocol == "scannet-instance":
            files |= instance_files(f"s{at}", *scenes(arrays, "gt", "masks", "labels", "scores")[at])
        elif protocol == "s3dis":
            files |= {
                f"{s}/r{at}_{s}.txt": lines(one["gt_sem"], one[f"{s}_sem"], one[f"{s}_ins"]) for s in ("pred", "gt")
            }
        elif protocol == "partnet-semantic":
            files |= {f"{side}/test-0{at}.h5": hdf5(label_seg=one[side][None]) for side in ("pred", "gt")}
        else:
            labels, valid = one["gt_labels"][None], np.ones((1, len(one["labels"])), bool)
            masks = one["gt_ins"] == np.arange(labels.size)[None, :, None]
            files[f"gt/test-0{at}.h5"] = hdf5(gt_mask=masks, gt_mask_label=labels, gt_mask_valid=labels >= 0)
            found = {"mask": one["masks"][None], "label": one["labels"][None], "conf": one["scores"][None]}
            files[f"pred/test-0{at}.h5"] = hdf5(valid=valid, **found)
    return files


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_generated_cases_through_files(tmp_path, protocol):
    arrays = generate(protocol, 0)
    options = ["--classes", str(arrays["num_classes"])] if "num_classes" in arrays else []
    found, expected = (
        score(tmp_path, protocol, as_files(protocol, arrays), "--json", *options),
        reference.score(protocol, arrays),
    )
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-9)


def test_our_own_export_is_scored_by_its_part_classes(home, tmp_path):
    names, out = tiny.build(home)[1].taxonomy.classes(1), tmp_path / "export"
    run(home, "export", "scannet", str(out), "--level", "1")
    found = answer(home, "score", "scannet-semantic", str(out / "semantic"), str(out / "semantic"))
    assert (found["names"], found["per_class"]["iou"]) == (names, [1] * len(names))

    nyu40 = shutil.copytree(out / "semantic", tmp_path / "nyu40")
    assert "part classes" in run(home, "score", "scannet-semantic", str(out / "semantic"), str(nyu40), status=1).stderr

    truth = np.repeat([1001, 2001], 200)  # in NYU40, a wall and a floor, which have no instances
    write(out, {"instance/extra.txt": lines(truth)})
    write(tmp_path, instance_files("extra", truth, [truth == 1001], [1], [0.9]))
    found = answer(home, "score", "scannet-instance", str(tmp_path / "pred"), str(out / "instance"))
    assert (found["names"], found["per_class"]["ap50"]) == (names, [1, 0])


@pytest.mark.parametrize("seed", range(4))
def test_scannet_instance_equals_the_direct_scorer(tmp_path, seed):
    rng = np.random.default_rng(seed)
    scans = [direct.random_scan(rng, 3000, 12, predictions) for predictions in (25, 0, 10)]
    files = {name: text for at, scan in enumerate(scans) for name, text in instance_files(f"s{at}", *scan).items()}
    found, expected = score(tmp_path, "scannet-instance", files, "--json"), direct.score(scans)
    assert {key: found[key] for key in expected} == pytest.approx(expected) and 0 < found["ap"] < found["ap25"]


def test_scannet_semantic_by_hand(tmp_path):
    """Truth 0 and 13 are ignored, and the prediction 99 is only a miss."""
    files = {"gt/a.txt": lines([1, 1, 1, 5, 0, 13]), "pred/a.txt": lines([1, 5, 99, 5, 1, 5])}
    assert score(tmp_path, "scannet-semantic", files, "--json")["miou"] == pytest.approx((1 / 3 + 1 / 2) / 2)
    assert "chair" in (text := score(tmp_path, "scannet-semantic", {})) and "0.417" in text


def test_s3dis_by_hand(tmp_path):
    """Two chairs of 3 and 1 points, predicted as one; a floor, half of it without an instance."""
    files = {"gt/r_gt.txt": lines([8, 8, 8, 8, 1, 1], [0, 0, 0, 7, 2, 2])}
    files["pred/r_pred.txt"] = lines([8, 8, 8, 8, 1, 8], [4, 4, 4, 4, 9, -1])
    found = score(tmp_path, "s3dis", files, "--json")
    chair = {key: values[8] for key, values in found["per_class"].items()}
    assert chair == pytest.approx({"cov": 0.5, "wcov": 0.625, "prec": 1, "rec": 0.5, "acc": 1, "iou": 0.8})
    assert (found["per_class"]["prec"][1], found["miou"], found["oacc"]) == (1, None, pytest.approx(5 / 6))


def test_partnet_by_hand(tmp_path):
    """Of two legs, one is found after a false guess. The last point is "other"."""
    truth, guesses = np.array([[[1, 1, 0, 0, 0], [0, 0, 1, 1, 0]]]), np.array([[[1, 0, 1, 0, 0], [1, 1, 0, 0, 1]]])
    files = {
        "gt/test-00.h5": hdf5(
            gt_mask=truth, gt_mask_label=[[0, 0]], gt_mask_valid=[[1, 1]], label_seg=[[1, 1, 2, 2, 0]]
        ),
        "pred/test-00.h5": hdf5(
            mask=guesses, label=[[0, 0]], valid=[[1, 1]], conf=[[0.9, 0.8]], label_seg=[[1, 1, 1, 2, 2]]
        ),
        "gt/train-00.h5": b"not scored",
    }
    assert score(tmp_path, "partnet-instance", files, "--json")["map"] == pytest.approx((1 + 50 * 0.5) / 101)
    assert score(tmp_path, "partnet-semantic", files, "--json")["part_miou"] == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert "the label 2" in score(tmp_path, "partnet-semantic", files, "--classes", "1", status=1)


def test_a_scan_without_a_prediction_is_named(tmp_path):
    files = dict.fromkeys(["gt/a.txt", "gt/b.txt", "pred/A.TXT", "pred/._a.txt"], "1\n")
    found = score(tmp_path, "scannet-semantic", files, "--json")
    assert (found["partial"], found["missing"], found["files"]) == (True, ["b.txt"], 1)
    assert "PARTIAL" in score(tmp_path, "scannet-semantic", {})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pred/m.txt": "1\n"}, "it has 1 lines, but"),
        ({"pred/m.txt": ""}, "it is empty"),
        ({"pred/m.txt": "0.5\n1\n"}, "0.5, where a whole number"),
        ({"pred/a.txt": "gone.txt 5 1"}, "gone.txt\n  cause: it is missing"),
        ({"pred/a.txt": "../gt/a.txt 5 1"}, "outside the folder"),
        ({"pred/a.txt": "masks/m.txt 5 nan"}, "line 1 is not"),
        ({"pred/b.txt": ""}, "has no truth for it"),
        ({"gt/a.txt": "5\n5\n"}, "classes, not instance ids"),
    ],
)
def test_bad_files_are_named(tmp_path, change, message):
    files = {"gt/a.txt": "5001\n0\n", "pred/a.txt": "masks/m.txt 5 1\n", "pred/masks/m.txt": "1\n0\n"}
    change = {name.replace("pred/m.", "pred/masks/m."): text for name, text in change.items()}
    assert message in score(tmp_path, "scannet-instance", files | change, status=1)


@pytest.mark.parametrize(
    "form", ["{}\n", "{}\r\n", "{}\r", " {} \n\n", "{}.0\n", "{:.18e}\n", "{:03}\n"], ids=lambda form: repr(form)
)
@pytest.mark.parametrize("values", [[0, 1, 1, 0], [0, 39_001, 7, 0, 10], [2, -1, 0]])
def test_numbers_saved_in_other_ways(form, values):
    text = "".join(map(form.format, values))
    for data in text.encode(), text.rstrip().encode(), text.encode("utf-8-sig"):
        assert parse_integers(data).tolist() == values
        assert (parse_mask(data)[0].tolist(), parse_mask(data)[1]) == (np.flatnonzero(values).tolist(), len(values))
