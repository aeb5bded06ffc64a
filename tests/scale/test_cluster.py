import threading

import dask
import distributed
import psutil
import pytest

from scan2part_core import Scan2PartError
from scan2part_core.base.errors import InputErrors
from scan2part_core.upkeep.verify import verify
from tests import tiny
from tests.pipelines.commands import eventually, free_port
from tests.scale.faults import SCENES


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as started:
        yield started


def test_a_cluster_that_loses_a_worker_publishes_the_same_version(tmp_path, cluster):
    local, remote = (tiny.make_home(tmp_path / name, SCENES) for name in ("local", "remote"))
    remote.update("compute", scheduler=cluster.scheduler_address)
    victim = psutil.Process(next(iter(cluster.workers.values())).pid)

    def kill_mid_build():
        eventually(lambda: any(remote.path.glob("store/voxels/*.json")), 120)
        victim.kill()

    (killer := threading.Thread(target=kill_mid_build)).start()
    build, dataset = tiny.build(remote)
    killer.join()
    assert (dataset.version, build.result("voxels").counts.built) == (tiny.build(local)[1].version, len(SCENES))
    assert not verify(remote).faults


def test_a_bad_file_comes_back_from_a_worker(home, sources, cluster):
    home.update("compute", scheduler=cluster.scheduler_address)
    tiny.mesh_file(sources, tiny.SCENES[1]).write_text("ply")
    with pytest.raises(InputErrors, match=tiny.SCENES[1]):
        tiny.build(home)


def test_the_scheduler_is_needed_only_when_there_is_work(home):
    version = tiny.build(home)[1].version
    home.update("compute", scheduler=f"tcp://127.0.0.1:{free_port()}")
    assert tiny.build(home)[1].version == version
    home.update("voxels", reach_m=0.07)
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}), pytest.raises(Scan2PartError, match="no Dask"):
        tiny.build(home)
