from types import SimpleNamespace

import pytest

from scan2part_core.config.home import Home
from scan2part_core.io import http as host
from tests import tiny
from tests.download.hosts import LINK, TOKEN, Server, published
from tests.tiny import SOURCES


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    """Loose sources, the version that they build, and the same sources as they are served."""
    home = tiny.make_home(tmp_path_factory.mktemp("local"))
    root = home.path / "sources"
    for scene in tiny.SCENES:
        tiny.write_instances(root, scene)
    return SimpleNamespace(root=root, version=tiny.build(home)[1].version, files=published(root))


@pytest.fixture(autouse=True)
def hosts(local, monkeypatch):
    """Every address that a download can use leads to one of these two servers."""
    files = dict(local.files)
    cdn = Server(files)
    front = Server(files, onward=cdn)
    environment = {
        "HF_ENDPOINT": front.url,
        "HF_TOKEN": TOKEN,
        "PARTNET_STATS_URL": f"{front.url}/stats",
        "SCANNET_URL": f"{front.url}/{LINK}/scannet/",
        "SCAN2CAD_URL": f"{front.url}/{LINK}/scan2cad",
        "no_proxy": "*",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(host, "FIRST_WAIT_S", 0.001)
    yield SimpleNamespace(front=front, cdn=cdn, files=files)
    front.close()
    cdn.close()


@pytest.fixture
def home(tmp_path):
    """No sources, and all terms accepted."""
    home = Home.at(tmp_path / "my hôme [1]")
    home.create()
    home.update("taxonomy", threshold=50)
    home.update("compute", workers=1)
    home.update("download", accepted_terms=list(SOURCES))
    return home
