import pytest

from scan2part_core.simulate import simulate
from tests import real, tiny
from tests.scans import files


@pytest.fixture(scope="session")
def simulated_room(tmp_path_factory):
    simulate(sources := tmp_path_factory.mktemp("simulated") / "sources", scenes=1)
    return files.load_room(tiny.mesh_file(sources, "scene1000_00"))


@pytest.fixture(scope="session")
def real_room(samples):
    return files.load_room(tiny.mesh_file(samples / "room", real.ROOM))


@pytest.fixture(scope="session")
def room(request):
    """The real room where the samples are at hand, and else a simulated one."""
    try:
        return request.getfixturevalue("real_room")
    except pytest.skip.Exception:
        return request.getfixturevalue("simulated_room")
