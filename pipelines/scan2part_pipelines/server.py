"""Dagster's UI and daemon for one home, on the loopback address."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import dagster as dg

from scan2part_assets.resources import INPUTS_TAG
from scan2part_assets.runs import fail_killed_runs
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_pipelines.instance import instance_folder, open_instance
from scan2part_pipelines.outline import Outline

HOST = "127.0.0.1"
_CANCEL_S = 30


def serve(home: Home, port: int, announce: Callable[[str], None]) -> None:
    """Run until interrupted. `announce` gets what the user should know."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise Scan2PartError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None
    home.settings_bytes()
    settings = Settings()
    with suppress(Scan2PartError):  # the UI is where that error is shown
        settings = home.settings()
    with open_instance(folder := instance_folder(home, settings)) as instance:
        fail_killed_runs(instance)

    # The server has a session of its own, so that it is still there to cancel its runs after a Ctrl-C.
    stopping = threading.Event()
    for stop in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop, lambda *_: stopping.set())
    command = f"-m dagster dev -m scan2part_pipelines.definitions -h {HOST} -p {port} --log-level warning"
    environment = {"DAGSTER_HOME": str(folder), "SCAN2PART_HOME": str(home.path), "DAGSTER_DISABLE_TELEMETRY": "1"}
    with (log := folder / "ui.log").open("wb") as output:  # every event of every run, which the UI shows anyway
        server = subprocess.Popen(
            [sys.executable, *command.split()],
            cwd=folder,
            env=os.environ | environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    loaded, announced = Outline.last_valid(home), False
    while server.poll() is None and not stopping.wait(1 if announced else 0.25):
        if not announced and (announced := _ask(port, "{ version }")):
            announce(f"Dagster is at http://{HOST}:{port}  (Ctrl-C stops it)")
        with suppress(Scan2PartError):  # a new size, schedule or experiment exists only after a reload
            if (outline := Outline.of(home, home.settings())) != loaded and _ask(
                port, "mutation { reloadWorkspace { __typename } }"
            ):
                loaded = outline
    try:
        if server.poll() is None:
            _cancel_runs(folder, port, announce)
    finally:
        server.send_signal(signal.SIGINT)  # the only one that it stops on
        server.wait()
    if server.returncode not in (0, -signal.SIGINT):
        ending = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
        raise Scan2PartError(f"Dagster stopped with status {server.returncode}. {log} ends:\n{ending}")


def _cancel_runs(folder: Path, port: int, announce: Callable[[str], None]) -> None:
    """A run that the server launched would outlive it, out of sight. The command line's runs are left alone."""
    with open_instance(folder) as instance:
        under_way = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED])
        runs = [run.run_id for run in instance.get_runs(under_way) if run.remote_job_origin]
        for run_id in runs:
            _ask(port, f"mutation {{ terminateRun(runId: {json.dumps(run_id)}) {{ __typename }} }}")
        deadline = time.monotonic() + _CANCEL_S
        for run_id in runs:
            while (
                not (ended := (run := instance.get_run_by_id(run_id)) is None or run.is_finished)
                and time.monotonic() < deadline
            ):
                time.sleep(0.2)
            instance.add_run_tags(run_id, {INPUTS_TAG: ""})  # so that the sensor takes up a build again
            outcome = "is cancelled. Its finished work is kept, and training resumes" if ended else "is still going"
            announce(f"Run {run_id[:8]} {outcome}.")


def _ask(port: int, query: str) -> bool:
    """Did our own server take this GraphQL query?"""
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection(HOST, port, timeout=60)) as link,
    ):
        link.request("POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"})
        return link.getresponse().status == 200
    return False
