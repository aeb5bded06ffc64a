"""Which process works on a run, so that a killed run can be told from a slow one."""

import atexit
import json
import secrets
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import dagster as dg
import psutil
from filelock import BaseFileLock, FileLock

_PROCESS_TAG = ".dagster/scan2part_process"  # the UI hides tags with this prefix


def is_automatic(run: dg.DagsterRun) -> bool:
    """Did a sensor or a schedule start it? Whoever re-executes such a run has started that one."""
    return not run.parent_run_id and not run.tags.keys().isdisjoint(["dagster/sensor_name", "dagster/schedule_name"])


def claim(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Record that this process works on the run."""
    me = psutil.Process()
    owner = {"run": run.run_id, "host": socket.gethostname(), "pid": me.pid, "born": me.create_time()}
    owner["pid_namespace"] = _pid_namespace()
    if not instance.is_ephemeral:
        folder = Path(instance.root_directory)
        share_with_group(folder.glob(f"history/runs/{run.run_id}.db*"))
        with suppress(OSError):
            owner["lock"] = Path(_process_lock(folder).lock_file).name
    instance.add_run_tags(run.run_id, {_PROCESS_TAG: json.dumps(owner)})


def fail_killed_runs(instance: dg.DagsterInstance) -> None:
    """A killed run would stay started, and block the queue for ever. Runs on other hosts are left alone."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished)):
        owner = json.loads(run.tags.get(_PROCESS_TAG, "{}"))
        if (owner.get("run"), owner.get("host")) == (run.run_id, socket.gethostname()) and _killed(owner, instance):
            instance.report_run_failed(run, "The run's process was killed. Its finished work is kept.")
            instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)


def share_with_group(databases: Iterable[Path]) -> None:
    """SQLite never makes a file group-writable, whatever the umask. Give each one its folder's group permission."""
    for file in databases:
        with suppress(OSError):  # it is another user's
            if file.parent.stat().st_mode & ~(mode := file.stat().st_mode) & 0o020:
                file.chmod(mode | 0o020)


def _killed(owner: dict, instance: dg.DagsterInstance) -> bool:
    if owner.get("pid_namespace", _pid_namespace()) != _pid_namespace():  # a container that shares our hostname
        lock = Path(instance.root_directory, "processes", owner.get("lock", ""))
        if lock.is_file():
            with suppress(OSError), FileLock(lock).acquire(blocking=False):  # filelock's Timeout is an OSError
                return True
        return False
    try:
        process = psutil.Process(owner["pid"])
        return abs(process.create_time() - owner["born"]) >= 60 or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _pid_namespace() -> int:
    with suppress(OSError):  # only Linux has them
        return Path("/proc/self/ns/pid").stat().st_ino
    return 0


@cache
def _process_lock(instance_folder: Path) -> BaseFileLock:
    """A lock that is held for as long as this process lives. Other containers can test it, unlike a pid."""
    file = instance_folder / "processes" / f"{secrets.token_hex(8)}.lock"
    lock = FileLock(file, thread_local=False)
    lock.acquire()
    atexit.register(file.unlink, missing_ok=True)
    return lock
