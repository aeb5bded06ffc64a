"""The store, in a folder and in fsspec's memory."""

import json
import resource

import numpy as np
import pandas as pd
import pytest
import xarray
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.store.arrays import put_arrays, read_array
from scan2part_core.store.artifacts import Damaged, Store
from scan2part_core.store.tables import ensure_table
from scan2part_core.store.versions import Manifest, Publication, Versions
from scan2part_core.store.voxels import put_voxels, read_voxels
from scan2part_core.voxels.voxelize import NO_FURNITURE, voxelize
from tests import tiny
from tests.core.test_voxelize import scan_of

with_fixture = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(params=["folder", "memory"])
def store(request, tmp_path):
    store = Store(str(tmp_path / "a störe [1]") if request.param == "folder" else f"memory:/{tmp_path}")
    yield store
    if request.param == "memory":
        store.fs.store.clear()


@pytest.fixture(scope="module")
def hall():
    """An empty room of 8 x 6 x 3 m, at 2 cm."""
    vertices, faces = tiny.box([-4.003, -3.003, 0.003], [3.997, 2.997, 3.003])
    return voxelize(scan_of(vertices[faces]), NO_FURNITURE, 2, 0.1)


def manifest(threshold):
    return Manifest({"taxonomy": {"threshold": threshold}}, {}, {}, {"levels": []}, False, True)


@pytest.mark.parametrize("rows", [0, 1, 1000, 65_537, 131_075])
def test_zarr_and_we_read_what_was_written(store, rows):
    random = np.random.default_rng(rows)
    arrays = {
        "xyz": random.integers(-9, 9, (rows, 3), np.int32),
        "sdf": np.full(rows, np.nan, "f4"),
        "none": np.zeros(rows, "u1"),
    }
    record = put_arrays(store, "voxels/a.zarr", arrays, {"size_cm": 2}, {})
    group = zarr.open_group(store.locate("voxels/a.zarr"), mode="r")
    assert (group.metadata.zarr_format, group.attrs["size_cm"]) == (3, 2)
    for name, array in arrays.items():
        np.testing.assert_array_equal(group[name][:], array, strict=True)
        np.testing.assert_array_equal(read_array(store, record, name), array, strict=True)


def test_a_large_room_is_few_files_and_compresses(store, hall):
    record = put_voxels(store, "voxels/hall.zarr", hall, "hall", 2, [])
    assert len(hall) == pytest.approx(2 * 180 / 0.02**2, rel=0.01)
    assert len(store.listing("voxels")) < 100
    assert record.size < sum(column.nbytes for column in hall.columns().values()) / 5


@pytest.mark.parametrize(
    "box",
    [
        ([-4.1, -1, -1], [-3.5, 1, 1]),
        ([0.01, 0.01, 0.01], [0.05, 0.01, 0.01]),
        ([9, 9, 9], [10, 10, 10]),
        (-np.inf, np.inf),
    ],
)
def test_a_window_holds_the_voxels_centred_in_it(store, hall, box):
    found, _ = read_voxels(store, put_voxels(store, "voxels/hall.zarr", hall, "hall", 2, []), box)
    centres = (2 * hall.coords + 1) / 100
    inside = ((centres >= box[0]) & (centres <= box[1])).all(axis=1)
    np.testing.assert_equal(found.columns(), {name: column[inside] for name, column in hall.columns().items()})


def test_a_window_reads_only_the_chunks_near_it(store, hall):
    record = put_voxels(store, "voxels/hall.zarr", hall, "hall", 2, [])
    store.fs.rm_file(store.locate("voxels/hall.zarr/sdf/c.3"))
    assert len(read_voxels(store, record, ([-5, -1, -1], [-3.9, 1, 1]))[0])
    with pytest.raises(Damaged, match=r"hall\.zarr/sdf/c\.3"):
        read_voxels(store, record)


def test_pandas_reads_a_table(store):
    rows = [{"source": "scannet", "id": "007", "digest": "d"}]
    table = ensure_table(store, "sources", "k", lambda: rows)
    assert pd.read_parquet(table.location).to_dict("records") == rows
    assert len(ensure_table(store, "sources", "k", pytest.fail).frame) == 1
    assert list(ensure_table(store, "parts", "none", list).frame)[:2] == ["scene", "part"]


OPERATIONS = ["put", "remove", "lose a file", "cut a file", "cut the record", "alter the record"]


@with_fixture
@given(
    st.lists(
        st.tuples(st.sampled_from(OPERATIONS), st.sampled_from(["k/a", "k/ab"]), st.binary(min_size=1)), max_size=12
    )
)
def test_the_store_agrees_with_a_dictionary(store, steps):
    model = {}
    for name in "k/a", "k/ab":
        store.remove(name)
    for operation, name, data in steps:
        if operation == "put":
            store.put(name, {"x/y": data}, {"n": 1})
            model[name] = data
        elif model.pop(name, None):
            file, record = store.locate(f"{name}/x/y"), store.locate(f"{name}.json")
            if operation == "remove":
                store.remove(name)
            elif operation == "lose a file":
                store.fs.rm(file)
            elif operation == "alter the record":
                store.fs.pipe(record, store.fs.cat_file(record).replace(b'"n": 1', b'"n": 2'))
            else:
                path = file if operation == "cut a file" else record
                store.fs.pipe(path, store.fs.cat_file(path)[:-1])
        assert {name: store.read(record, "x/y") for name, record in store.whole(["k/a", "k/ab"]).items()} == model


def test_a_flipped_byte_is_never_returned(store):
    record = store.put("k/a", {"x": b"right"}, {})
    store.fs.pipe(store.locate("k/a/x"), b"wrong")
    with pytest.raises(Damaged, match="checksum"):
        store.read(record, "x")


def test_a_store_that_may_not_be_read_is_not_taken_for_empty(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError(13, "Permission denied")

    (store := Store(str(tmp_path))).put("k/a", {}, {})
    monkeypatch.setattr("os.scandir", refuse)
    with pytest.raises(Scan2PartError, match="Permission denied"):
        store.names("k")


def test_a_newer_format_is_refused(store):
    store.fs.pipe(store.locate("versions/0123456789ab.json"), json.dumps({"format": 99}).encode())
    with pytest.raises(Scan2PartError, match=r"(?s)format 99.*upgrade"):
        Versions(store).manifest("0123456789ab")


def test_latest_is_the_last_build_of_the_saved_settings(store):
    versions, (first, second, once) = Versions(store), map(manifest, (1, 2, 3))
    with pytest.raises(Scan2PartError, match="scan2part build"):
        versions.resolve()
    assert [versions.publish(made, Publication(made.id, "code")) for made in (first, second, first)] == [
        True,
        True,
        False,
    ]
    versions.publish(once, Publication(once.id, "code", overrides={"taxonomy.threshold": 3}))
    store.fs.pipe(store.locate("builds/00000009-killed.json"), b'{"form')
    assert versions.resolve() == first.id
    assert [entry["version"] for entry in versions.describe()] == [once.id, first.id, second.id]


def test_tags_and_prefixes_name_versions(store):
    versions, (first, second) = Versions(store), map(manifest, (1, 2))
    for made in first, second:
        versions.publish(made, Publication(made.id, "code"))
    versions.tag(first.id[:5], "Paper-v1")
    assert versions.resolve("paper-V1") == first.id
    for version, tag in (second.id, "paper-v1"), (second.id, "latest"), (second.id, "../x"), ("nothing", "x"):
        with pytest.raises(Scan2PartError):
            versions.tag(version, tag)
    versions.tag(second.id, "paper-v1", move=True)
    assert versions.tags() == {"paper-v1": second.id}
    versions.untag("paper-v1")
    assert versions.tags() == {}


def test_xarray_opens_voxels_and_arrays_of_different_lengths(store, hall):
    put_voxels(store, "voxels/hall.zarr", hall, "hall", 2, [])
    opened = xarray.open_zarr(store.locate("voxels/hall.zarr"), consolidated=False, chunks=None)
    assert opened.sizes["voxel"] == len(hall)
    for name, column in hall.columns().items():
        np.testing.assert_array_equal(opened[name].values, column, strict=True)
    put_arrays(store, "shapes/a.zarr", {"vertices": np.zeros((4, 3)), "faces": np.zeros((2, 3), int)}, {}, {})
    assert xarray.open_zarr(store.locate("shapes/a.zarr"), consolidated=False, chunks=None).faces.shape == (2, 3)


def test_a_record_under_another_name_is_corrupt(store):
    store.put("surveys/a", {}, {"voxels": 1})
    store.fs.pipe(store.locate("surveys/b.json"), store.fs.cat_file(store.locate("surveys/a.json")))
    assert list(store.whole(["surveys/a", "surveys/b"])) == ["surveys/a"]


@pytest.mark.parametrize("format", [1, 2])
def test_a_manifest_copied_over_another_is_not_served_and_is_published_again(store, format):
    versions, (first, second) = Versions(store), map(manifest, (1, 2))
    for made in first, second:
        versions.publish(made, Publication(made.id, "code"))
    body = json.loads(store.fs.cat_file(store.locate(f"versions/{first.id}.json")))
    if format == 1:
        body |= {"format": 1, "checksum": digest_values({}, body["meta"])}
    store.fs.pipe(store.locate(f"versions/{second.id}.json"), json.dumps(body).encode())
    with pytest.raises(Damaged, match=second.id):
        versions.manifest(second.id)
    assert versions.ids() == [first.id]
    assert versions.publish(second, Publication(second.id, "code")) and versions.manifest(second.id) == second


def test_deleting_a_tag_leaves_those_with_similar_names(store):
    (versions := Versions(store)).publish(made := manifest(1), Publication(made.id, "code"))
    for tag in "base", "base.json", "base.doubt":
        versions.tag(made.id, tag)
    versions.untag("base.json")
    assert set(versions.tags()) == {"base", "base.doubt"}


def test_a_tag_that_cannot_be_moved_stays_where_it_was(tmp_path):
    versions, (first, second) = Versions(Store(str(tmp_path))), map(manifest, (1, 2))
    for made in first, second:
        versions.publish(made, Publication(made.id, "code"))
    versions.tag(first.id, "base")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, before[1]))  # a real write that fails part of the way
    try:
        with pytest.raises(Scan2PartError, match="free space"):
            versions.tag(second.id, "base", move=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert versions.tags() == {"base": first.id}
    assert [file.name for file in (tmp_path / "tags").iterdir()] == ["base.json"]
