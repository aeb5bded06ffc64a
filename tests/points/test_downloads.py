"""The extra files, from stand-ins on the loopback interface."""

import random
from types import SimpleNamespace

import pytest

from scan2part_core.io import http as host
from scan2part_core.labels.benchmark_classes import PAPER_CATEGORIES, PARTNET_LEVELS
from scan2part_core.stages.point_sets import DatasetSpec, prepare
from tests.download.hosts import BALLAST_BYTES, LINK, PARTNET, TOKEN, Server
from tests.download.running import download
from tests.points import files
from tests.sources import zips

EXTRAS = ("s3dis", "scannet-instances", "partnet-instances")
WANTED = (DatasetSpec("s3dis"), DatasetSpec("scannet"), DatasetSpec("partnet", "Chair"))


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """Every address that a download can use leads to this server."""
    local = files.new_home(tmp_path / "local", files.s3dis() | files.scannet() | files.partnet())
    root = local.path / "sources"
    published = {f"/{LINK}/s3dis": zips.whole(zips.tree(root / "s3dis"))}
    for name, data in zips.tree(root / "scannet").items():
        place = "/lists" if name.endswith(".txt") else f"/{LINK}/v2" + "/tasks" * name.endswith(".tsv")
        published[f"{place}/{name}"] = data
    shapes = {"ins_seg_h5/Knife/train-00.h5": random.Random(0).randbytes(BALLAST_BYTES)}
    for category in PAPER_CATEGORIES:
        shapes |= zips.tree(root / "partnet/ins_seg_h5/Chair", f"ins_seg_h5/{category}/")
        for level in PARTNET_LEVELS[category]:
            published[f"/stats/after_merging_label_ids/{category}-level-{level}.txt"] = files.LEVELS[level].encode()
    server = Server(published | {f"{PARTNET}/ins_seg_h5.zip": zips.whole(shapes)})
    places = {"HF_ENDPOINT": "", "PARTNET_STATS_URL": "/stats", "SCANNET_LISTS_URL": "/lists"}
    for name, path in (places | {"SCANNET_URL": f"/{LINK}/", "S3DIS_URL": f"/{LINK}/s3dis"}).items():
        monkeypatch.setenv(name, server.url + path)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(host, "FIRST_WAIT_S", 0.001)
    yield SimpleNamespace(server=server, local=local)
    server.close()


@pytest.fixture
def home(tmp_path):
    return files.new_home(tmp_path / "home", {})


def test_downloads_give_the_same_points_and_are_not_repeated(home, served):
    served.server.misbehave("s3dis", "drop")
    result = download(home, *EXTRAS, "--accept-terms")
    assert result.exit_code == 0, result.output
    assert home.settings().download.accepted_terms == ["partnet", "s3dis", "scannet"]
    assert [prepare(home, wanted) for wanted in WANTED] == [prepare(served.local, wanted) for wanted in WANTED]
    assert sum(request.sent for request in served.server.asked("ins_seg_h5")) < BALLAST_BYTES
    assert not any(LINK.encode() in data or TOKEN.encode() in data for data in zips.tree(home.path).values())

    served.server.requests.clear()
    assert download(home, *EXTRAS).exit_code == 0
    assert all(request.path.endswith("ins_seg_h5.zip") and request.sent <= 1 for request in served.server.requests)


def test_nothing_is_asked_for_before_the_terms_are_accepted(home, served):
    result = download(home, *EXTRAS)
    assert result.exit_code == 1 and result.output.count("its terms are not accepted") == 3
    assert not served.server.requests


def test_a_bad_file_gets_no_name_and_stops_no_other(home, served):
    served.server.misbehave("scene0001_00.aggregation", "short", times=9)
    served.server.files[f"/{LINK}/s3dis"] = b"<html>Sign in</html>"
    result = download(home, "s3dis", "scannet-instances", "--accept-terms")
    assert result.exit_code == 1 and "not a whole zip" in result.output and "cut off" in result.output
    names = zips.tree(home.path / "sources")
    assert sum(name.endswith("aggregation.json") for name in names) == 3
    assert not any(name.endswith(".zip") for name in names)
