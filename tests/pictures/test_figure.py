import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.pictures.colours import class_colours
from scan2part_core.pictures.figure import write_figure
from scan2part_core.pictures.layers import Predictions
from scan2part_pipelines.cli import view as showing
from tests import tiny
from tests.pictures.pixels import has_hue

SCENE = tiny.SCENES[0]
CHAIR, TABLE = class_colours(2)


def panels(path, count):
    """Without the key below them."""
    image = np.asarray(Image.open(path).convert("RGB"))[:560]
    margin = (image.shape[1] - 720 * count) // 2
    return np.hsplit(image[:, margin : margin + 720 * count], count)


def test_a_prediction_is_drawn_beside_the_truth_from_the_same_camera(marked_up, tmp_path):
    _, dataset = marked_up
    true = dataset.voxels(SCENE, 5).view("scene").labels(1)
    swapped = Predictions("", "scene", np.where(true < 0, -1, 1 - true)[:, None], {})
    _, truth, predicted = panels(write_figure(dataset, SCENE, 5, tmp_path / "a.png", swapped), 3)
    for before, after in (CHAIR, TABLE), (TABLE, CHAIR):
        was, now = has_hue(truth, before), has_hue(predicted, after)
        assert (was & now).sum() > 0.95 * (was | now).sum() > 5000


def test_the_command_draws_one_object_and_opens_no_browser(marked_up, tmp_path, monkeypatch):
    monkeypatch.setattr("click.launch", pytest.fail)
    arguments = [SCENE, "--home", str(marked_up[0].path), "--level", "1", "--out", str(tmp_path / "a.PNG"), "--json"]
    for extra, shows_chair in ([], True), (["--object", "1"], False):
        written = CliRunner().invoke(showing.view, arguments + extra, catch_exceptions=False)
        _, truth = panels(json.loads(written.stdout)["path"], 2)
        assert has_hue(truth, TABLE).sum() > 5000
        assert (has_hue(truth, CHAIR).sum() > 1000) == shows_chair


def test_a_picture_of_the_users_is_not_replaced(marked_up, tmp_path):
    Image.new("RGB", (4, 4)).save(mine := tmp_path / "mine.png")
    with pytest.raises(Scan2PartError, match="not a picture that scan2part wrote"):
        write_figure(marked_up[1], SCENE, 5, mine)
    assert Image.open(mine).size == (4, 4)
