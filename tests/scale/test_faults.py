"""Processes die, disks fill, and people work at the same time."""

import errno
import itertools
import os
import threading

import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem

from scan2part_core import Scan2PartError, open_dataset
from scan2part_core.base.executor import Executor
from scan2part_core.stages.build import Build
from scan2part_core.upkeep.gc import collect
from scan2part_core.upkeep.verify import verify
from tests import tiny
from tests.scale import faults


def test_killed_builds_leave_nothing_broken(tmp_path):
    assert faults.kill_builds(tmp_path, 2) == 2


def test_a_disk_that_fills_at_any_write_loses_nothing(tmp_path, monkeypatch):
    home, calm = (tiny.make_home(tmp_path / name, tiny.SCENES[:1]) for name in ("full", "calm"))
    old, write = tiny.build(home)[1].version, LocalFileSystem.pipe_file
    for each in home, calm:
        each.update("voxels", reach_m=0.07, sizes_cm=[5])
    for room_for in itertools.count():
        writes = itertools.count()

        def filling(self, path, data, writes=writes, room_for=room_for):
            if full := next(writes) >= room_for:
                data = data[: len(data) // 2]
            write(self, path, data)
            if full:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(LocalFileSystem, "pipe_file", filling)
        try:
            version = tiny.build(home)[1].version
            break
        except Scan2PartError as error:
            assert "No space left" in str(error)
        assert open_dataset(home).version == old
        assert not verify(home, sources=False).faults
    monkeypatch.undo()
    assert room_for > 10
    assert version == tiny.build(calm)[1].version
    assert not verify(home).faults


def test_two_builds_at_once_both_end_with_the_one_version(home):
    assert [build.wait() for build in [faults.start_build(home), faults.start_build(home)]] == [0, 0]
    assert len(home.store().names("versions")) == 1
    assert not verify(home).faults


def test_gc_waits_for_a_build_and_spares_its_work(home):
    tiny.build(home)
    home.update("voxels", reach_m=0.07)
    waiting = threading.Event()
    cleaner = threading.Thread(target=collect, args=[home, lambda *_: waiting.set()])
    with Build(home) as build:
        assert build.result("voxels").counts.built == 5
        cleaner.start()
        assert waiting.wait(30)
        version = build.publish().dataset.version
    cleaner.join()
    assert home.store().names("versions") == [f"versions/{version}"]
    assert not verify(home).faults


def test_gc_during_a_read_gives_the_right_voxels_or_an_error(home):
    old = tiny.build(home)[1]
    home.update("voxels", reach_m=0.07)
    latest = tiny.build(home)[1]
    before = [dataset.voxels(tiny.SCENES[0], 2).part for dataset in (old, latest)]
    collect(home)
    np.testing.assert_array_equal(latest.voxels(tiny.SCENES[0], 2).part, before[1])
    with pytest.raises(Scan2PartError, match=tiny.SCENES[0]):
        old.voxels(tiny.SCENES[0], 2)


def test_a_killed_worker_is_an_error_not_a_hang():
    with pytest.raises(Scan2PartError, match="killed"), Executor(2) as executor:
        executor.map("dying", os._exit, [1, 1, 1])


def test_an_interrupt_does_not_wait_for_queued_tasks(tmp_path):
    def interrupt(label, done, total):
        if done:
            raise KeyboardInterrupt

    with Executor(2, interrupt) as executor, pytest.raises(KeyboardInterrupt):
        executor.map("touching", os.system, [f"sleep 0.1; touch {tmp_path}/{number}" for number in range(200)])
    assert len(list(tmp_path.iterdir())) < 100


def test_published_files_follow_the_umask(home):
    before = os.umask(0o027)
    try:
        tiny.build(home)
    finally:
        os.umask(before)
    published = [file for file in (home.path / "store").rglob("*") if file.name != ".lock"]
    assert {file.stat().st_mode & 0o777 for file in published} == {0o640, 0o750}


def test_a_build_changes_nothing_among_the_sources(home, sources):
    before = {file: file.stat().st_ctime_ns for file in [sources, *sources.rglob("*")]}
    tiny.build(home)
    verify(home)
    assert {file: file.stat().st_ctime_ns for file in [sources, *sources.rglob("*")]} == before
