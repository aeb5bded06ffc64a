"""Downloading a library for retrieval, into a home that has only scans of its own."""

import pytest

from tests import tiny
from tests.download.hosts import published
from tests.download.running import download
from tests.retrieval import rooms


@pytest.fixture
def served(home, hosts, tmp_path):
    """Five chairs, a table and a bed are published. The home's one scan has a chair and a table."""
    root = tiny.write_sources(tmp_path / "published", tiny.SCENES[:1])
    rooms.add_shapes(root, rooms.BED, *(rooms.variant(tiny.CHAIR, str(anno_id), 1) for anno_id in range(110, 114)))
    hosts.files.update(published(root))
    rooms.write_room(home.path / "sources", "lab", rooms.make_room())
    home.update("download", accepted_terms=["partnet"])
    home.update("voxels", sizes_cm=[5])


def fetched(home):
    return {folder.name for folder in (home.path / "sources/partnet/data_v0").glob("[0-9]*")}


def test_a_larger_library_adds_to_a_smaller_one(home, served):
    assert download(home, "partnet", "--library", "2").exit_code == 0
    small = fetched(home)
    assert len(small) == 3 and tiny.TABLE.anno_id in small and rooms.BED.anno_id not in small
    assert download(home, "partnet", "--library", "4").exit_code == 0
    assert len(fetched(home)) == 5 and small < fetched(home)
    assert tiny.build(home)[0].result("library").shapes.keys() == fetched(home)


def test_a_build_fetches_its_library(home, served):
    assert tiny.build(home)[1].objects.status.tolist() == ["labelled"] * 2
    assert len(fetched(home)) == 6
