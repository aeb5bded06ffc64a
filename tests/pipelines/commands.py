"""Running `scan2part` from a test."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
from click.testing import CliRunner

from scan2part_pipelines.cli import main

SCAN2PART = [sys.executable, "-m", "scan2part_pipelines"]


def run(home, *words, status=0):
    result = CliRunner().invoke(main, [*words, "--home", str(home.path)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "Traceback" not in result.output
    return result


def answer(home, *words, status=0):
    return json.loads(run(home, *words, "--json", status=status).stdout)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(ask, seconds):
    """The first true answer."""
    deadline = time.monotonic() + seconds
    while not (found := ask()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.2)
    return found


@contextmanager
def serving(home, last_words=None):
    """`scan2part ui`, by its URL. Afterwards none of its processes may be left."""
    server = psutil.Popen(
        [*SCAN2PART, "ui", "--home", home.path, "--port", str(free_port())], stdout=subprocess.PIPE, text=True
    )
    try:
        yield next(line.split()[3] for line in server.stdout if line.startswith("Dagster is at"))
    finally:
        family = [server, *server.children(recursive=True)]
        server.terminate()
        left = still_running(family, 60)
        (last_words or print)(server.communicate()[0])
    assert not left


def still_running(processes, seconds):
    """Those that do not end by themselves in time. They are killed."""

    def running():
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE:
                    yield process

    with suppress(AssertionError):
        eventually(lambda: not any(running()), seconds)
    for process in (left := list(running())):
        process.kill()
    return left
