"""Dagster's UI and daemon for one home, on the loopback address."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, suppress

from scan2part_assets.runs import fail_killed_runs
from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.config.settings import Settings
from scan2part_pipelines.instance import instance_folder, open_instance
from scan2part_pipelines.outline import Outline

HOST = "127.0.0.1"


def serve(home: Home, port: int, announce: Callable[[str], None]) -> None:
    """Run until interrupted. `announce` gets its URL once it answers."""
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

    # The server stops on SIGINT alone. A handler here also keeps it from inheriting "ignore" from a script's `&`.
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, lambda *_: server.send_signal(signal.SIGINT))
    command = f"-m dagster dev -m scan2part_pipelines.definitions -h {HOST} -p {port} --log-level warning"
    environment = {"DAGSTER_HOME": str(folder), "SCAN2PART_HOME": str(home.path), "DAGSTER_DISABLE_TELEMETRY": "1"}
    with (log := folder / "ui.log").open("wb") as output:  # every event of every run, which the UI shows anyway
        server = subprocess.Popen(
            [sys.executable, *command.split()], cwd=folder, env=os.environ | environment, stdout=output, stderr=output
        )

    loaded, announced = Outline.last_valid(home), False
    while server.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            server.wait(1 if announced else 0.25)
        if not announced and (announced := _ask(port, "{ version }")):
            announce(f"http://{HOST}:{port}")
        with suppress(Scan2PartError):  # a new size, schedule or experiment exists only after a reload
            if (outline := Outline.of(home, home.settings())) != loaded and _ask(
                port, "mutation { reloadWorkspace { __typename } }"
            ):
                loaded = outline
    if server.returncode not in (0, -signal.SIGINT):
        ending = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
        raise Scan2PartError(f"Dagster stopped with status {server.returncode}. {log} ends:\n{ending}")


def _ask(port: int, query: str) -> bool:
    """Did our own server take this GraphQL query?"""
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection(HOST, port, timeout=60)) as link,
    ):
        link.request("POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"})
        return link.getresponse().status == 200
    return False
