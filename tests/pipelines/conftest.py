import pytest

from scan2part_pipelines import automation
from scan2part_pipelines.instance import open_instance
from tests.pipelines.deployment import Deployment


@pytest.fixture
def unbuilt(home, monkeypatch):
    monkeypatch.setattr(automation, "SETTLE_S", 0)
    with open_instance(home.path / ".dagster") as instance:
        yield Deployment(home, instance)


@pytest.fixture
def dagster(unbuilt):
    assert unbuilt.materialize().is_success
    return unbuilt
