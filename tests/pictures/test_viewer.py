import json

import numpy as np
import pytest
from click.testing import CliRunner

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.pictures.colours import class_colours, distance_scale
from scan2part_core.pictures.layers import Predictions
from scan2part_core.pictures.points import Points
from scan2part_core.pictures.scan_view import write_view
from scan2part_core.pictures.viewer import Layer, viewer_page
from scan2part_pipelines.cli import view as showing
from tests import tiny
from tests.pictures.pixels import pixels_of

SCENE = tiny.SCENES[0]


def test_the_command_writes_under_the_home_and_opens_the_browser_unless_told_not_to(marked_up, monkeypatch):
    (home, dataset), opened = marked_up, []
    monkeypatch.setattr("click.launch", opened.append)
    arguments = [SCENE, "--home", str(home.path)]
    quiet = CliRunner().invoke(showing.view, [*arguments, "--no-open", "--size", "5", "--json"])
    assert json.loads(quiet.stdout)["path"] == str(home.path / f"views/{SCENE}-5cm-{dataset.version}.html")
    assert not opened

    finest = home.path / f"views/{SCENE}-2cm-{dataset.version}.html"
    assert CliRunner().invoke(showing.view, arguments).stdout == f"{finest}\n"
    assert opened == [finest.as_uri()]


def test_a_page_replaces_only_an_earlier_page(marked_up, tmp_path):
    _, dataset = marked_up
    for scene in tiny.SCENES[:2]:
        assert f"<h1>{scene}</h1>" in write_view(dataset, scene, 5, tmp_path / "page.html").read_text("utf-8")
    mine = tiny.write(tmp_path / "mine.html", "<!doctype html>")
    with pytest.raises(Scan2PartError, match="not a page that scan2part wrote"):
        write_view(dataset, SCENE, 5, mine)
    assert mine.read_text() == "<!doctype html>"


def test_a_room_shows_its_labels_as_text_and_in_their_colours(marked_up, markup, page, tmp_path):
    _, dataset = marked_up
    page.goto(write_view(dataset, SCENE, 2, tmp_path / "page.html").as_uri())
    page.get_by_label("Class 2").click()
    classes = dataset.taxonomy.classes(2)
    assert {entry.get_attribute("title") for entry in page.locator("#legend button").all()} == set(classes)
    assert {markup[0], markup[2]} <= set(page.locator("#legend .name").all_inner_texts())

    colours = dict(zip(classes, class_colours(len(classes)), strict=True))
    top = pixels_of(page, colours["Table/<script>"])
    assert len(top) > 3000
    page.mouse.move(*np.median(top, axis=0))
    page.locator("#tip").get_by_text("Table/<script>", exact=True).first.wait_for()
    assert (page.locator("script").count(), page.locator("b").count()) == (3, 0)

    page.get_by_title("Table/<script>", exact=True).click()
    assert len(pixels_of(page, colours["Chair/chair_back"])) == 0

    page.uncheck("#labelled")
    assert len(pixels_of(page, colours["Table/<script>"])) == 0
    page.check("#overlay")
    assert pixels_of(page, distance_scale()[0]).mean(axis=0) == pytest.approx(top.mean(axis=0), abs=8)

    page.get_by_label("Instance 1").click()
    assert page.locator("#legend .name").all_inner_texts() == ["Chair · object 0", "Table · object 1"]


def test_hovering_gives_one_level_and_errors_are_rates(marked_up, page, tmp_path):
    _, dataset = marked_up
    voxels = dataset.voxels(SCENE, 5).view("scene")
    labels = np.column_stack([voxels.labels(level) for level in (1, 2, 3)])
    chair, table = (labels[:, 0] == label for label in (0, 1))
    labels[table] = labels[chair][0]
    page.goto(write_view(dataset, SCENE, 5, tmp_path / "page.html", Predictions("", "scene", labels, {})).as_uri())
    page.get_by_label("Errors 1").click()
    wrong, missed, taken = page.locator("#legend button .quiet").all_inner_texts()
    assert float(wrong.removesuffix("% of furniture")) == pytest.approx(
        100 * table.sum() / (chair | table).sum(), abs=8
    )
    assert (missed, taken) == ("0.0% of furniture", "0.0% of background")

    page.mouse.move(*np.median(pixels_of(page, (224, 72, 78)), axis=0))
    page.wait_for_selector("#tip")
    assert page.locator("#tip > span").all_inner_texts() == [
        *("Object", "Table 1", "True class", "Table", "Predicted", "Chair", "Errors", "wrong class")
    ]


def test_a_closed_room_shows_a_ball_inside_it_as_round(page, tmp_path):
    random = np.random.default_rng(0)
    outward = random.normal(size=(4000, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    inward = np.repeat(np.vstack([np.eye(3), -np.eye(3)]), 6000, axis=0)
    walls_m = np.where(inward, -inward, random.uniform(-1, 1, inward.shape)) * [2, 1, 0.6]
    labels = np.repeat([0, -1], [len(outward), len(inward)])
    rgb = np.full((len(labels), 3), 128, np.uint8)
    points = Points(np.vstack([0.4 * outward, walls_m]) + 30, np.vstack([outward, inward]), rgb, labels == 0, 0.05)
    layer = Layer("Errors", "<b>1", labels, ["wrong"], np.array([[220, 30, 30]], np.uint8))

    page.goto(tiny.write(tmp_path / "ball.html", viewer_page("<b>ball", points, [layer])).as_uri())
    ball = pixels_of(page, (220, 30, 30))
    width, height = np.ptp(ball, axis=0)
    assert width == pytest.approx(height, rel=0.04)
    assert len(ball) == pytest.approx(np.pi / 4 * width * height, rel=0.06)
    assert page.locator("h1").inner_text() == "<b>ball"


def test_a_page_of_no_points_loads(page, tmp_path):
    none = np.empty((0, 3))
    points = Points(none, none, none.astype(np.uint8), np.empty(0, bool), 0.05)
    page.goto(tiny.write(tmp_path / "empty.html", viewer_page("empty", points, [])).as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator("#layers button").all_inner_texts() == ["colour"]
    assert page.locator("#overlay").is_hidden()


def test_classes_have_distinct_vivid_colours_whatever_their_number():
    colours = class_colours(79).astype(int)
    assert np.array_equal(class_colours(13), colours[:13])
    assert np.ptp(colours, axis=1).min() > 60
    assert np.sort(np.linalg.norm(colours[:, None] - colours, axis=2))[:, 1].min() > 30
