"""From the card to an object in the viewer, and from there to a correction."""

import json
import shlex
import tomllib

import numpy as np
import pytest
import tomlkit
from click.testing import CliRunner

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.geometry.transforms import apply
from scan2part_core.pictures import card
from scan2part_core.pictures.colours import class_colours, distance_scale
from scan2part_core.pictures.scan_view import ScanView, write_view
from scan2part_pipelines.cli import view as showing
from tests import tiny
from tests.pictures.pixels import pixels_of

SCENE, OTHER = tiny.SCENES[1:3]
NEAR, TRIED = distance_scale()[0], (255, 196, 61)
CORRECTIONS = f"""
[[corrections]]
scene = "{SCENE}"
object = 1
reason = "lifted <b>on purpose"
shift_m = [0, 0, 0.06]

[[corrections]]
scene = "{OTHER}"
object = 0
reason = "no such chair"
drop = true
"""


def add_to_settings(home, text):
    tiny.write(home.settings_file, home.settings_file.read_text("utf-8") + text)


@pytest.fixture(scope="module")
def lifted(tmp_path_factory):
    """One table stands 6 cm too high, and stays there since nothing is fitted."""
    home = tiny.make_home(tmp_path_factory.mktemp("home"), tiny.SCENES[:3])
    home.update("voxels", sizes_cm=[5], transfer="nearest")
    add_to_settings(home, CORRECTIONS)
    return home, tiny.build(home)[1]


def copied(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy")
    page.get_by_text("Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def test_from_the_card_to_an_object_its_misfit_and_a_pan(page, tmp_path):
    home = tiny.make_home(tmp_path, [SCENE, OTHER])
    home.update("voxels", sizes_cm=[5])
    askew = {"scene": OTHER, "object": 0, "reason": "askew", "rotate_deg": 45}
    add_to_settings(home, tomlkit.dumps({"corrections": [askew]}))
    dataset = tiny.build(home)[1]
    [misfit_m] = dataset.objects.query("scene == @OTHER and object == 0").misfit_m
    assert misfit_m > 0.005

    page.goto(card.write_card(dataset, tmp_path / "my card #1.html").as_uri())
    page.locator("#worst a").first.click()
    page.wait_for_selector("body[data-drawn]")
    assert page.locator("h1").inner_text() == OTHER
    assert page.locator("#misfit").inner_text() == f"Chair 0 · misfit {100 * misfit_m:.1f} cm"

    page.get_by_label("Class 1").click()
    chair, stage = class_colours(2)[0], page.locator("#stage").bounding_box()
    framed = pixels_of(page, chair)
    assert framed[:, 0].mean() == pytest.approx(stage["x"] + stage["width"] / 2, abs=60)
    page.click("#reset")
    at_rest = pixels_of(page, chair)
    start = at_rest[np.linalg.norm(at_rest - at_rest.mean(axis=0), axis=1).argmin()]
    assert len(framed) > 1.3 * len(at_rest)
    page.mouse.move(*start)
    page.keyboard.down("Shift")
    page.mouse.down()
    page.mouse.move(start[0] + 15, start[1])  # a drag begins only after some pixels
    page.mouse.move(start[0] + 215, start[1] + 50, steps=2)
    page.mouse.up()
    page.keyboard.up("Shift")
    assert pixels_of(page, chair).mean(axis=0) - at_rest.mean(axis=0) == pytest.approx([200, 50], abs=20)

    page.keyboard.press("Escape")
    assert np.array_equal(pixels_of(page, chair), at_rest)
    page.keyboard.press("ArrowLeft")
    page.wait_for_timeout(500)
    assert abs(pixels_of(page, chair)[:, 0].mean() - at_rest[:, 0].mean()) > 20


def test_pointing_at_a_model_gives_its_distance_to_the_scan(lifted, page, tmp_path):
    page.goto(write_view(lifted[1], SCENE, 5, tmp_path / "page.html", selected=1).as_uri())
    top = pixels_of(page, distance_scale()[30])  # the board's upper face is 6 cm above the scan's
    assert len(top) > 10_000
    page.mouse.move(*np.median(top, axis=0))
    page.locator("#tip").get_by_text("CAD model").wait_for()
    _, model, _, part, _, distance = page.locator("#tip > span").all_inner_texts()
    assert (model.partition(" · ")[0], part) == ("Table 1", "Table/tabletop/board")
    assert float(distance.removesuffix(" cm")) == pytest.approx(6, abs=0.5)


def test_each_correction_has_its_reason_and_a_link_or_a_command(lifted, page, tmp_path, monkeypatch):
    home, dataset = lifted
    monkeypatch.setattr(card, "LINKED_CORRECTIONS", 1)
    monkeypatch.setattr(card, "SHOWN_OBJECTS", 0)
    page.goto(card.write_card(dataset, tmp_path / "card.html").as_uri())
    cells = page.locator("#corrections td").all_inner_texts()
    assert cells[1:3] == ["shift_m = [0.0, 0.0, 0.06]", "lifted <b>on purpose"]
    arguments = [*shlex.split(cells[0].splitlines()[1])[2:], "--home", str(home.path), "--no-open"]
    page.get_by_role("link", name=f"{OTHER} object 0").click()
    page.wait_for_selector("body[data-drawn]")
    assert page.locator("#objects > [aria-pressed=true]").inner_text().split() == ["Chair", "0", "dropped"]
    assert "no such chair" in page.locator("#facts").inner_text()

    page.goto("file://" + CliRunner().invoke(showing.view, arguments, catch_exceptions=False).stdout.strip())
    page.locator("#misfit").get_by_text("Table 1").wait_for()
    assert sorted(page.locator("#objects button .name").all_inner_texts()) == ["Chair 0", "Object 2", "Table 1"]


def test_a_copied_move_builds_the_pose_that_the_viewer_showed(page, tmp_path):
    home = tiny.make_home(tmp_path, [SCENE])
    home.update("voxels", sizes_cm=[5], transfer="nearest")

    def try_move(**fields):
        page.goto(write_view(tiny.build(home)[1], SCENE, 5, tmp_path / f"{len(fields)}.html", selected=0).as_uri())
        page.select_option("#change", "move")
        assert page.locator("#copy").is_disabled()
        for field, value in fields.items():
            page.fill(f"#{field}", str(value))
        return pixels_of(page, TRIED)

    # A rotation keeps the box's centre, so both pages have one camera but for its zoom.
    tried = try_move(rotate=90)
    add_to_settings(home, copied(page))
    built = try_move()
    assert np.corrcoef(tried.T)[0, 1] == pytest.approx(np.corrcoef(built.T)[0, 1], abs=0.03)
    assert np.mean(tried, axis=0) == pytest.approx(np.mean(built, axis=0), abs=12)


def test_a_move_is_tried_from_the_pose_that_a_correction_starts_from(tmp_path):
    home = tiny.make_home(tmp_path, [SCENE], [tiny.CHAIR])
    home.update("voxels", sizes_cm=[5])
    tiny.edit_annotations(
        tmp_path / "sources", lambda scans: scans[0]["aligned_models"][0]["trs"].update(scale=[1.15] * 3)
    )
    fitted = tiny.build(home)[1]
    given_from_fitted, centre_m = ScanView(fitted, SCENE, 5).given_pose(0)
    assert np.linalg.det(given_from_fitted) > 1.2

    add_to_settings(home, tomlkit.dumps({"corrections": [{"scene": SCENE, "object": 0, "reason": "-", "scale": 0.5}]}))
    home.update("voxels", transfer="nearest")
    given_m = apply(given_from_fitted, fitted.cad_mesh(SCENE)[0].vertices)
    assert tiny.build(home)[1].cad_mesh(SCENE)[0].vertices == pytest.approx((given_m + centre_m) / 2, abs=1e-4)


def test_objects_of_a_pruned_category_are_listed_and_clicking_one_selects_it(lifted, page, tmp_path):
    dataset = tiny.build(lifted[0], {"taxonomy": {"drop": ["Table"]}})[1]
    page.goto(write_view(dataset, OTHER, 5, tmp_path / "page.html").as_uri())
    page.check("#overlay")
    assert "Table 1" in page.locator("#objects button .name").all_inner_texts()
    page.mouse.click(*np.median(pixels_of(page, NEAR), axis=0))
    page.locator("#misfit").get_by_text("Table 1").wait_for()


def test_a_correction_is_valid_toml_for_any_id_and_reason(page, tmp_path):
    scene, reason = """<script> Kü 1.5 "a" 'b' #&=%2F部屋""", 'a \\ "b" \x7f 🪑'
    home = tiny.make_home(tmp_path, [SCENE])
    home.update("voxels", sizes_cm=[5])
    vertices, faces = tiny.joined(tiny.CHAIR.meshes())
    tiny.write(tmp_path / f"sources/local/{scene}.obj", tiny.obj_text(vertices * [-2, 2, -2], faces))
    pose = np.diag([1.0, 1, 1, 1])
    pose[:3, 3] = [-0.1, 0.8, -0.3]
    sidecar = {"up": "+y", "unit_m": 0.5, "objects": [{"shape": "101", "scan_from_partnet": pose.ravel().tolist()}]}
    tiny.write(tmp_path / f"sources/local/{scene}.json", json.dumps(sidecar))

    page.goto(card.write_card(tiny.build(home)[1], tmp_path / "card.html").as_uri())
    page.locator("#worst a", has_text=scene).click()
    page.fill("#reason", reason)
    assert page.locator("h1").inner_text() == scene
    block = copied(page)
    assert tomllib.loads(block) == {"corrections": [{"scene": scene, "object": 0, "reason": reason, "drop": True}]}
    add_to_settings(home, block)
    assert tiny.build(home)[1].objects.query("scene == @scene").status.tolist() == ["dropped"]


def test_an_unknown_object_is_refused_with_the_known_ones(lifted, tmp_path):
    with pytest.raises(Scan2PartError, match=r"no object 7\. Its objects are 0, 1, 2"):
        write_view(lifted[1], SCENE, 5, tmp_path / "page.html", selected=7)
