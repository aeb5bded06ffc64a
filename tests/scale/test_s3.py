"""The store on a real S3 server: MinIO, on the loopback address."""

import os
import time

import numpy as np
import pytest
import s3fs
import zarr

from scan2part_core import Scan2PartError, open_dataset
from scan2part_core.store.artifacts import Store
from tests import tiny
from tests.pipelines.commands import answer, run


def test_build_read_train_and_gc(tmp_path, bucket, monkeypatch):
    scenes = [f"scene{room:04}_00" for room in range(10)]
    local, home = (tiny.make_home(tmp_path / name, scenes) for name in ("local", "remote"))
    home.update("store", url=f"{bucket}/data")
    home.update("compute", workers=2)
    home.update("experiments", "quick", network="small", epochs=1)
    expected = tiny.build(local)[1]

    assert answer(home, "build")["version"] == expected.version
    assert not (home.path / "store").exists()
    dataset, truth = open_dataset(home), expected.voxels(scenes[0], 2)
    np.testing.assert_equal(dataset.voxels(scenes[0], 2).columns(), truth.columns())
    np.testing.assert_array_equal(zarr.open(dataset.zarr_url(scenes[0], 2), mode="r")["part"][:], truth.part)

    dataset.store.fs.rm_file(f"{dataset.zarr_url(scenes[0], 2)}/part/c.0")
    with pytest.raises(Scan2PartError, match=scenes[0]):
        dataset.voxels(scenes[0], 2)
    assert answer(home, "build")["scans"] == {"built": 1, "reused": 9, "skipped": 0, "failed": 0}

    home.update("voxels", reach_m=0.07, sizes_cm=[5])
    latest = answer(home, "build")["version"]
    assert answer(home, "train", "quick")["dataset"] == latest
    assert answer(home, "gc", "--remove")["versions"] == [expected.version]
    assert len(home.store().names("voxels")) == 10
    assert answer(home, "verify")["faults"] == []

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    s3fs.S3FileSystem.clear_instance_cache()
    assert "permissions" in run(home, "versions", status=1).stderr


def test_a_file_overwritten_with_as_many_bytes_is_not_reused(bucket):
    store = Store(bucket)
    store.put("k/a", {"x": b"right"}, {})
    time.sleep(1.1)  # S3 keeps whole seconds
    store.fs.pipe(store.locate("k/a/x"), b"wrong")
    assert not store.whole(["k/a"])


def test_a_mistyped_bucket_and_missing_credentials_are_named(home, bucket, tmp_path, monkeypatch):
    home.update("store", url="s3://buckte/data")
    for command in "versions", "build", "gc":
        assert "no bucket 'buckte'" in run(home, command, status=1).stderr
    home.update("store", url="s3://my bucket")
    assert "[store] url" in run(home, "versions", status=1).stderr
    home.update("store", url=bucket)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        if name not in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED"):
            monkeypatch.delenv(name)
    for name in "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG":
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    s3fs.S3FileSystem.clear_instance_cache()
    for command in "versions", "build":
        assert "AWS_ACCESS_KEY_ID" in run(home, command, status=1).stderr
