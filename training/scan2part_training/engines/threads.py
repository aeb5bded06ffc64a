"""Keeps torch's threads from spinning while other programs need the cores.

OpenMP's threads spin as they wait for each other. That is fastest on an idle machine, but on a busy one they spend
their time slices waiting for a thread that is not running. `OMP_WAIT_POLICY` is read only as torch is imported, and
fewer threads would change the results. GNU OpenMP, however, stops spinning whenever it has more threads than there
are cores, even if the extra ones are asleep. So a watcher starts sleeping threads while the machine is busy.
"""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

SAMPLE_S = 0.1
BUSY_SHARE = 0.15
"""The machine is busy if the caller spent this share of a sample waiting for a core."""
HOLD_S = 4.0
"""After this long, spinning is tried again."""


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Wrap torch's work on the CPU in this. It does nothing on one thread, or outside Linux."""
    schedstat = Path(f"/proc/self/task/{threading.get_native_id()}/schedstat")
    if torch.get_num_threads() == 1 or not schedstat.exists():
        yield
        return
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(schedstat, finished), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _watch(schedstat: Path, finished: threading.Event) -> None:
    def waited_s() -> float:
        return int(schedstat.read_text().split()[1]) / 1e9

    while True:
        started, waited = time.monotonic(), waited_s()
        if finished.wait(SAMPLE_S):
            return
        if waited_s() - waited > BUSY_SHARE * (time.monotonic() - started):
            _stop_spinning(finished)


def _stop_spinning(finished: threading.Event) -> None:
    def keep_a_team() -> None:
        torch.ones(1 << 17, device="cpu")  # large enough to start this thread's own OpenMP team, which ends with it
        finished.wait(HOLD_S)

    teams = math.ceil(len(os.sched_getaffinity(0)) / max(torch.get_num_threads() - 1, 1))
    keepers = [threading.Thread(target=keep_a_team, daemon=True) for _ in range(teams)]
    for keeper in keepers:
        keeper.start()
    for keeper in keepers:
        keeper.join()
