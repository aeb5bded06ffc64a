import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kruskal

from scan2part_core.base.errors import InputError
from scan2part_core.simulate.furniture.design import Design, Shape, plain_path
from scan2part_core.simulate.furniture.kinds import CATEGORIES, KINDS
from scan2part_core.simulate.furniture.props import FIXTURES
from scan2part_core.simulate.inventory import Model, draw_inventory
from scan2part_core.simulate.layout import furnish
from scan2part_core.simulate.library import Library
from scan2part_core.simulate.room import Item, Room
from scan2part_core.simulate.room_types import room_type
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


def test_things_have_the_sizes_of_scannets(samples):
    """Medians, within a third. ScanNet's boxes follow the room's axes, and hold only what was scanned."""
    real = pd.read_csv(samples / "tables/scannet_objects.csv.gz")
    real = real.assign(width=real[["size_x", "size_y"]].max(axis=1), top=real.z + real.size_z / 2)
    usual = real.groupby("name")[["width", "top"]].median()
    fixtures = ("door", "refrigerator", "stove", "copier", "toilet", "bathtub", "sink", "radiator", "whiteboard")
    furniture = ("chair", "office chair", "armchair", "couch", "desk", "coffee table", "nightstand", "dresser", "bed")
    for prop in [*(FIXTURES[name] for name in fixtures), *(KINDS[name][1] for name in furniture)]:
        sizes = np.array([design(prop, seed).size_m for seed in range(80)])
        ours = np.median(sizes[:, :2].max(axis=1)), np.median(sizes[:, 2]) + np.mean(prop.lift_m)
        assert ours == pytest.approx(tuple(usual.loc[prop.label]), rel=1 / 3), prop.label


@pytest.mark.parametrize(("name", "least"), [("Chair", 25), ("Table", 12), ("StorageFurniture", 25), ("Bed", 8)])
def test_furniture_varies_in_structure(models, name, least):
    chosen = [model for model in models if model.category.name == name]
    assert len({tuple(sorted(plain_path(path) for path, _ in model.cad.pieces)) for model in chosen}) >= least


def test_a_cad_model_is_like_its_furniture_but_not_the_same(models):
    ratios = np.array([design(m.kind, m.seed, lookalike=True).size_m / m.true.size_m for m in models[::3]])
    assert np.isfinite(ratios).all()
    assert 0.01 < np.median(np.abs(ratios - 1)) < 0.1


@pytest.mark.parametrize("name", ["Chair", "Table", "StorageFurniture"])
def test_some_cad_models_have_other_parts_than_their_furniture(models, name):
    def paths(shape):
        return {plain_path(path) for path, _ in shape.pieces}

    chosen = [model for model in models if model.category.name == name]
    differ = [paths(model.true) != paths(design(model.kind, model.seed, lookalike=True)) for model in chosen]
    assert 0.1 < np.mean(differ) < 0.7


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


@pytest.fixture(scope="module")
def rooms():
    """Each room's inventory, and the room."""
    inventories = [draw_inventory(0, number) for number in range(11)]
    return [
        (furniture, furnish(room_type(number), furniture, *np.random.default_rng(number).spawn(2)))
        for number, furniture in enumerate(inventories)
    ]


def test_rooms_hold_what_belongs_together(rooms):
    contents = [{item.label for item in room.items} for _, room in rooms]
    for label, companion, stranger in [
        ("nightstand", "bed", "stove"),
        ("refrigerator", "kitchen cabinet", "bed"),
        ("toilet", "towel", "desk"),
    ]:
        holding = [labels for labels in contents if label in labels]
        assert holding
        assert all(companion in labels and stranger not in labels for labels in holding)


def test_nearly_all_furniture_finds_a_place_and_some_chairs_are_under_tables(rooms):
    wanted = placed = tucked = 0
    for furniture, room in rooms:
        items = [item for item, _ in room.furniture]
        wanted, placed = wanted + len(furniture), placed + len(items)
        for table in (item for item in items if item.label in ("table", "desk")):
            for chair in (item for item in items if item.nyu40 == 5):
                points = chair.shape.whole.moved(np.linalg.inv(table.room_from_model) @ chair.room_from_model).vertices
                tucked += (np.abs(points[:, :2]) < table.shape.size_m[:2] / 2 - 0.05).all(axis=1).any()
    assert placed > 0.9 * wanted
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
