import base64
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.revision import code_revision
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.taxonomy import prune_taxonomy
from scan2part_core.pictures import card, statistics
from scan2part_core.pictures.colours import class_colours
from scan2part_core.pictures.figure import write_figure
from scan2part_core.pictures.objects import worst_first
from scan2part_core.pictures.points import Points
from scan2part_core.pictures.thumbnails import Thumbnail
from scan2part_pipelines.cli import view as showing
from tests import tiny


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    home = tiny.make_home(tmp_path_factory.mktemp("home"), tiny.SCENES[:3], [tiny.CHAIR, tiny.TABLE, tiny.CHAIR])
    home.update("voxels", sizes_cm=[5])
    return home, tiny.build(home)[1]


def test_table_1_and_the_tree_match_the_tiny_furniture(plain):
    _, dataset = plain
    assert statistics.classes_by_level(dataset) == {"Full taxonomy": [2, 6, 7], "Pruned taxonomy": [2, 6, 7]}
    chair, table = statistics.tree(dataset)
    assert [node.label for node in table.children] == ["table_base/leg", "tabletop/board"]
    assert {node.label: [child.label for child in node.children] for node in chair.children} == {
        "chair_arm": [],
        "chair_back": ["back_frame", "back_surface"],
        "chair_base/leg": [],
        "chair_seat/seat_surface": [],
    }


def test_figure_4_and_the_splits_agree_with_the_voxels(plain):
    _, dataset = plain
    counts = {scene: np.bincount(dataset.voxels(scene, 5).view("objects").labels(1)) for scene in tiny.SCENES[:3]}
    chairs, tables = sum(counts.values())
    assert statistics.categories(dataset).to_dict("index") == {
        "Chair": {"objects": 6, "voxels": chairs, "mean": pytest.approx(chairs / 6), "classified": True},
        "Table": {"objects": 3, "voxels": tables, "mean": pytest.approx(tables / 3), "classified": True},
    }
    for name, row in statistics.splits(dataset).iterrows():
        members = [counts[scene] for scene in dataset.scenes.scene[dataset.scenes.split == name]]
        assert (row.scans, row.voxels) == (len(members), np.sum(members))
        assert statistics.tree(dataset)[0].voxels[name] == sum(member[0] for member in members)


def test_the_sweep_foretells_a_build_with_that_threshold(plain):
    home, dataset = plain
    other = tiny.build(home, {"taxonomy": {"threshold": 900}})[1]
    scans = [other.voxels(scene, 5).view("objects") for scene in other.scenes.scene]
    for level, (classes, share) in enumerate(statistics.sweep(dataset)[900], 1):
        assert classes == len(other.taxonomy.classes(level))
        assert share == pytest.approx(np.mean(np.concatenate([scan.labels(level) for scan in scans]) >= 0))
    assert share < 1


def test_the_card_loads_offline_and_names_stay_text(marked_up, markup, page):
    home, dataset = marked_up
    written = CliRunner().invoke(showing.report, ["--home", str(home.path), "--json"], catch_exceptions=False)
    path = Path(json.loads(written.stdout)["path"])
    assert path == home.path / f"reports/{dataset.version}.html"

    page.goto(path.as_uri())
    text = page.locator("body").text_content()
    for expected in *markup, dataset.version, "transferred", "ScanNet Terms of Use", "taxonomy.threshold":
        assert expected in text
    assert all(digest in text for digest in dataset.manifest.sources.values())
    assert code_revision().partition("+")[0] in page.locator("#build").inner_text()
    assert "imulated" not in text and "model-labelled" not in text
    assert page.locator("script, #tree b").count() == 0
    assert page.evaluate("[...document.images].filter((image) => image.naturalWidth).length") == 2 * 4 + 8
    worst = dataset.objects.loc[dataset.objects.fit.idxmin()]
    assert f"{worst.category} {worst.object} in {worst.scene}" in page.locator("#worst").inner_text()


def test_the_key_has_the_pictures_colours_and_nothing_overprints_on_a_phone(marked_up, page, tmp_path):
    _, dataset = marked_up
    page.goto(card.write_card(dataset, tmp_path / "card.html").as_uri())
    classes = dataset.taxonomy.classes(3)
    for name, (red, green, blue) in zip(classes, class_colours(len(classes)), strict=True):
        for entry in page.locator("#key").get_by_text(name, exact=True), page.get_by_title(name, exact=True):
            colour = entry.locator(".swatch").evaluate("(swatch) => swatch.style.backgroundColor")
            assert colour == f"rgb({red}, {green}, {blue})"

    page.set_viewport_size({"width": 420, "height": 700})
    overflowing = "(all) => all.filter((one) => one.scrollWidth > one.clientWidth + 1).map((one) => one.textContent)"
    assert page.locator("html, section, td, .row, .row > span").evaluate_all(overflowing) == []


def test_the_card_gives_the_builds_warnings_and_marks_classes_without_test_data(page, tmp_path):
    dataset = tiny.build(tiny.make_home(tmp_path, tiny.SCENES[:1]), {"voxels": {"sizes_cm": [5]}})[1]
    page.goto(card.write_card(dataset, tmp_path / "card.html").as_uri())
    assert "no labelled scan" in page.locator("#warnings").inner_text()
    assert page.locator(".untested").count() == page.locator("#tree .class").count() > 0


def test_the_worst_by_any_figure_come_first():
    objects = pd.DataFrame(
        [[0.9, 0.01, 0.2], [None, None, None], [0.7, 0.09, 0.7], [0.8, 0.02, 0.0], [0.6, 0.03, 0.6], [0.1, 0.02, 0.9]],
        ["good", "unlabelled", "far", "unseen", "fair", "unsure"],
        ["confidence", "misfit_m", "fit"],
    )
    assert list(worst_first(objects).index) == ["far", "unseen", "unsure", "fair", "good", "unlabelled"]
    first_release = objects.assign(confidence=None, misfit_m=None)
    assert list(worst_first(first_release).index) == ["unseen", "good", "fair", "far", "unsure", "unlabelled"]


def test_a_card_replaces_no_file_of_the_users(plain, tmp_path):
    mine = tiny.write(tmp_path / "card.objects.html", "mine")
    with pytest.raises(Scan2PartError, match=r"card\.objects\.html"):
        card.write_card(plain[1], tmp_path / "card.html")
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "mine"


def test_a_simulated_version_says_so_and_few_stores_are_opened(tmp_path, monkeypatch):
    home = tiny.make_home(tmp_path, [f"scene{number:04}_00" for number in range(20)])
    home.update("voxels", sizes_cm=[5])
    tiny.edit_annotations(tmp_path / "sources", lambda records: records[3].update(simulated=True))
    dataset, opened, voxels = tiny.build(home)[1], [], Dataset.voxels
    monkeypatch.setattr(Dataset, "voxels", lambda *arguments: opened.append(1) or voxels(*arguments))
    assert "Simulated data." in card.write_card(dataset, tmp_path / "card.html").read_text("utf-8")
    assert 6 < len(opened) <= 14


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"taxonomy": {"preset": "paper"}}, "takes the paper&#39;s classes"),
        ({"sources": {"exclude": [tiny.CHAIR.model_id, tiny.TABLE.model_id]}}, "9 excluded"),
    ],
)
def test_unusual_versions_have_a_card_and_a_view(plain, tmp_path, overrides, expected):
    home, _ = plain
    dataset = tiny.build(home, overrides)[1]
    assert expected in card.write_card(dataset, tmp_path / "card.html").read_text("utf-8")
    arguments = [tiny.SCENES[0], "--no-open", "--version", dataset.version, "--home", str(home.path)]
    assert CliRunner().invoke(showing.view, arguments, catch_exceptions=False).exit_code == 0


def test_a_version_without_classes_as_the_first_release_built_them_can_be_shown(plain, tmp_path):
    _, dataset = plain
    manifest = replace(dataset.manifest, taxonomy=prune_taxonomy({"Chair/leg": 1}, 100).to_json())
    bare = Dataset(dataset.store, dataset.version, manifest)
    assert "this version has no classes" in card.write_card(bare, tmp_path / "card.html").read_text("utf-8")
    assert write_figure(bare, tiny.SCENES[0], 5, tmp_path / "room.png").stat().st_size


@pytest.mark.parametrize(("facing", "solid", "seen"), [(1, False, 0), (-1, True, 0), (-1, False, 2)])
def test_a_thumbnail_shows_the_upper_sheet_unless_it_is_a_ceiling(facing, solid, seen):
    sheet_m = np.mgrid[0:1:0.02, 0:1:0.02, 0:1].reshape(3, -1).T
    upper = np.repeat([True, False], len(sheet_m))
    normals = np.where(upper, facing, 1)[:, None] * np.array([0, 0, 1.0])
    rgb = np.where(upper[:, None], [255, 0, 0], [0, 0, 255])
    points = Points(np.vstack([sheet_m + np.array([0, 0, 0.1]), sheet_m]), normals, rgb, upper & solid, 0.02)
    jpeg = base64.b64decode(Thumbnail(points).data_url(rgb).partition(",")[2])
    assert np.argmax(Image.open(io.BytesIO(jpeg)).getpixel((200, 150))) == seen
