"""Every preset, and the paper's tables."""

from types import SimpleNamespace

import pytest

from scan2part_core import open_dataset
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.pictures import charts
from scan2part_training.catalog import find_experiment
from scan2part_training.runs import evaluate, train
from scan2part_training.voxels import recipes
from scan2part_training.voxels.recipes import SUITE
from scan2part_training.voxels.tables import PaperTables
from tests import tiny
from tests.pipelines.commands import answer, run

QUICK = {"epochs": 1, "size_cm": 10, "network": "small"}


def test_the_presets_own_networks_train_and_evaluate(home):
    """The job below runs the other presets, all on the small network."""
    home.update("split", test=0.25, val=0.5)
    own = {"tuned": {}, "sparseconvnet": {}, "dense": {"cubes": 1, "cube_side": 16, "size_cm": 20}}
    assert set(recipes.PRESETS) == {*own, "demo", *(keys["preset"] for keys in SUITE.values())}
    home.update("voxels", sizes_cm=[10, 20])
    tiny.build(home)
    for preset, keys in own.items():
        home.update("experiments", preset, **{"preset": preset, "epochs": 1, "size_cm": 10} | keys)
        train(home, preset)
        assert 0 <= evaluate(home, preset).mean_miou <= 1
        for weights in (home.models / preset).glob("*/*.safetensors"):
            weights.unlink()  # each is over 40 MB


@pytest.fixture(scope="module")
def laid_out(tmp_path_factory):
    """The home, and what `results` printed."""
    home = tiny.make_home(tmp_path_factory.mktemp("paper"), tiny.SCENES[1:4])
    assert "paper-tables" in run(home, "results", status=1).stderr
    home.update("voxels", sizes_cm=[10, 2])
    home.update("experiments", "paper", preset="paper-tables", **QUICK)
    for grain in recipes.GRAINS:
        home.update("experiments", f"paper_dense_{grain}", cubes=1)
    tiny.build(home)
    with pytest.MonkeyPatch.context() as patch:
        for chart in "curves", "confusion":  # drawing would take most of the time
            patch.setattr(charts, chart, lambda *_: b"")
        return home, {sheet["title"][:7]: sheet for sheet in answer(home, "results")["tables"]}


def row(table, *lead):
    [found] = [cells[len(lead) :] for cells in table if tuple(cells[: len(lead)]) == lead]
    return found


def test_one_job_fills_the_four_tables_from_the_right_models(laid_out):
    home, sheets = laid_out
    assert list(sheets) == ["Experim", "Table 2", "Table 3", "Table 4", "Table 6"]
    assert len(sheets["Experim"]["table"]) == 1 + len(SUITE)
    plain = [evaluate(home, f"paper_plain_{grain}") for grain in recipes.GRAINS]
    assert row(sheets["Table 6"]["table"], "5 cm", "ours") == [
        scores[level]
        for key in ("miou", "object_iou")
        for level, one in zip("123", plain, strict=True)
        for scores in [getattr(one, key)]
    ]
    assert row(sheets["Table 4"]["table"], "multi-task, balanced", "ours")[2::3] == [None, None]
    assert row(sheets["Table 2"]["table"], "2", "AP50")[-1] == evaluate(home, "paper_instances_middle").ap50["2"]
    top_down = evaluate(home, "paper_top_down")
    assert row(sheets["Table 3"]["table"], "top-down", "1", "IoU") == [*top_down.levels["1"].iou, top_down.miou["1"]]
    for sheet in list(sheets.values())[1:]:
        assert not any("published" in cells for cells in sheet["table"])
        assert "epochs = 1 is not the paper's, in all." in sheet["departures"]
    with pytest.raises(Scan2PartError, match="stands for all"):
        find_experiment(home, "paper")


def test_published_figures_appear_only_on_real_data_under_the_paper_protocol(laid_out):
    dataset = open_dataset(laid_out[0])
    scores = dict.fromkeys(SUITE, evaluate(laid_out[0], "paper_top_down"))
    for follows_paper, simulated in (True, False), (True, True), (False, False):
        version = SimpleNamespace(
            version=dataset.version, taxonomy=dataset.taxonomy, follows_paper=follows_paper, simulated=simulated
        )
        tables = PaperTables(scores, version)
        shown = [any("published" in cells for cells in sheet.table) for sheet in (tables.hierarchies(), tables.sizes())]
        assert shown == [follows_paper and not simulated] * 2
        if all(shown):
            assert row(tables.sizes().table, "2 cm", "published")[:3] == [0.6465, 0.4138, 0.3415]
            table = tables.hierarchies().table
            assert row(table, "flat", "1", "published")[table[0].index("Chair") - 3] == 0.896
