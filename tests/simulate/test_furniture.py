import json
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kruskal

from scan2part_core.base.errors import InputError
from scan2part_core.simulate import inventory
from scan2part_core.simulate.furniture.design import Design, Shape, plain_path
from scan2part_core.simulate.furniture.kinds import CATEGORIES
from scan2part_core.simulate.inventory import Model, draw_inventory
from scan2part_core.simulate.layout import furnish
from scan2part_core.simulate.library import Library
from scan2part_core.simulate.room import Item, Room
from scan2part_core.simulate.writers.models import write_partnet
from scan2part_core.sources.partnet.tree import parse_parts


def design(kind, seed, lookalike=False):
    return Shape.standing(kind.build(Design(seed, lookalike)))


@pytest.fixture(scope="module")
def models():
    return [
        Model(category, kind, shape := design(kind, seed), shape, f"model{seed}", str(seed), seed)
        for c, category in enumerate(CATEGORIES)
        for k, kind in enumerate(category.kinds)
        for seed in range(1000 * c + 100 * k, 1000 * c + 100 * k + 16)
    ]


def test_every_path_is_in_partnets_hierarchy(models, samples):
    used = defaultdict(set)
    for model in models:
        used[model.category.name] |= {f"{model.category.root}/{plain_path(path)}" for path, _ in model.cad.pieces}
    assert sorted(used) == json.loads((samples / "tables/expected_classes.json").read_text())["1800"][0]
    for name, paths in used.items():
        lines = (samples / f"tables/partnet_levels/{name}.txt").read_text().splitlines()
        assert paths <= {line.split()[1] for line in lines}


def test_categories_are_as_frequent_as_in_scan2cad(samples, monkeypatch):
    def only_the_category(category, *_):
        return category

    monkeypatch.setattr(inventory, "_draw_model", only_the_category)
    rooms = 1500
    drawn = Counter(c.name for room in range(rooms) for c in draw_inventory(0, room) if c is not CATEGORIES[-1])
    real = pd.read_csv(samples / "tables/scene_class_counts.csv").groupby("class")["count"].sum() / 1506
    assert len(drawn) == 13
    for name, count in drawn.items():
        assert count / rooms == pytest.approx(real[name], rel=0.1, abs=0.006), name


@pytest.mark.parametrize(("name", "least"), [("Chair", 25), ("Table", 12), ("StorageFurniture", 25), ("Bed", 8)])
def test_furniture_varies_in_structure(models, name, least):
    chosen = [model for model in models if model.category.name == name]
    assert len({tuple(sorted(plain_path(path) for path, _ in model.cad.pieces)) for model in chosen}) >= least


def test_a_cad_model_is_like_its_furniture_but_not_the_same(models):
    ratios = np.array([design(m.kind, m.seed, lookalike=True).size_m / m.true.size_m for m in models[::3]])
    assert np.isfinite(ratios).all()
    assert 0.01 < np.median(np.abs(ratios - 1)) < 0.1


def test_a_written_hierarchy_reads_back_as_the_same_parts(models, tmp_path):
    inner_owners = 0
    for model in models[::16]:
        write_partnet(tmp_path, model)
        tree = tmp_path / "partnet/data_v0" / model.anno_id / "result_after_merging.json"
        parts = parse_parts(tree.read_bytes(), "X")
        expected = {(f"new-{n}",): f"X/{plain_path(path)}" for n, (path, _) in enumerate(model.cad.pieces)}
        assert {part.pieces: part.path for part in parts} == expected
        inner_owners += any(other.nodes[:-1] == part.nodes for part in parts for other in parts)
    assert inner_owners >= 2


def test_colour_says_nothing_of_the_category(models):
    colours = defaultdict(list)
    for model in models:
        room = Room((1, 1, 1), (Item(model.kind.label, model.kind.nyu40, model.true, model.seed, model=model),))
        colours[model.category.name].append(room.surfaces.albedo[0])
    assert kruskal(*colours.values()).pvalue.min() > 0.01


def test_rooms_repeat_their_own_models_and_share_none():
    rooms = [[model.model_id for model in draw_inventory(0, room)] for room in range(8)]
    assert len({model for room in rooms for model in room}) == sum(len(set(room)) for room in rooms)
    assert any(len(set(room)) < len(room) for room in rooms)


def test_nearly_all_furniture_finds_a_place_and_some_chairs_are_under_tables():
    wanted = placed = tucked = 0
    for number in range(12):
        furniture = draw_inventory(0, number)
        items = [item for item, _ in furnish(furniture, *np.random.default_rng(number).spawn(2)).furniture]
        wanted, placed = wanted + len(furniture), placed + len(items)
        for table in (item for item in items if item.label in ("table", "desk")):
            for chair in (item for item in items if item.nyu40 == 5):
                points = chair.shape.whole.moved(np.linalg.inv(table.room_from_model) @ chair.room_from_model).vertices
                tucked += (np.abs(points[:, :2]) < table.shape.size_m[:2] / 2 - 0.05).all(axis=1).any()
    assert placed > 0.93 * wanted
    assert tucked >= 3


def test_real_shapes_keep_their_parts_and_face_forward(samples, tmp_path):
    library = Library.open(samples / "shapes")
    drawn = {model for room in range(6) for model in draw_inventory(0, room, library)}
    real = [model for model in drawn if model.anno_id and "#" in model.cad.pieces[-1][0].rpartition("/")[2]]
    assert 3 <= len(real) < len(drawn)
    originals = [
        sorted(part.path for part in parse_parts(file.read_bytes(), "X"))
        for file in samples.glob("shapes/*/result_after_merging.json")
    ]
    for model in real:
        write_partnet(tmp_path, model)
        tree = tmp_path / "partnet/data_v0" / model.anno_id / "result_after_merging.json"
        assert sorted(part.path for part in parse_parts(tree.read_bytes(), "X")) in originals
    backs = [solid.vertices.mean(axis=0) for m in real for path, solid in m.true.pieces if "back_surface" in path]
    assert backs
    assert all(y < 0 and z > 0.4 for _, y, z in backs)


def test_a_folder_without_shapes_is_refused(tmp_path):
    with pytest.raises(InputError, match="no PartNet shape"):
        Library.open(tmp_path)
