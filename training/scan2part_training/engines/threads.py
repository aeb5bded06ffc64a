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
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

SAMPLE_S = 0.1
BUSY_SHARE = 0.25
"""The machine is busy if this process's threads, in all, spent this share of a sample waiting for a core."""
SHORTEST_HOLD_S, LONGEST_HOLD_S = 0.2, 8.0
"""Spinning is tried again after a hold, which doubles for as long as the machine stays busy."""
_THREADS = Path("/proc/self/task")


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Wrap torch's work on the CPU in this. It does nothing on one thread, or outside Linux."""
    if torch.get_num_threads() == 1 or not _waited_s():
        yield
        return
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(finished,), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _waited_s() -> dict[str, float]:
    """How long each thread has waited for a core. Empty where the system does not tell."""
    waited = {}
    for thread in _THREADS.iterdir() if _THREADS.exists() else ():
        with suppress(OSError):  # the thread has just ended
            waited[thread.name] = int((thread / "schedstat").read_text().split()[1]) / 1e9
    return waited


def _watch(finished: threading.Event) -> None:
    hold_s = SHORTEST_HOLD_S
    while True:
        started, before = time.monotonic(), _waited_s()
        if finished.wait(SAMPLE_S):
            return
        waited_s = sum(total - before.get(thread, total) for thread, total in _waited_s().items())
        if waited_s > BUSY_SHARE * (time.monotonic() - started):
            _stop_spinning(hold_s, finished)
            hold_s = min(2 * hold_s, LONGEST_HOLD_S)
        else:
            hold_s = SHORTEST_HOLD_S


def _stop_spinning(hold_s: float, finished: threading.Event) -> None:
    def keep_a_team() -> None:
        torch.ones(1 << 17, device="cpu")  # large enough to start this thread's own OpenMP team, which ends with it
        finished.wait(hold_s)

    teams = math.ceil(len(os.sched_getaffinity(0)) / max(torch.get_num_threads() - 1, 1))
    keepers = [threading.Thread(target=keep_a_team, daemon=True) for _ in range(teams)]
    for keeper in keepers:
        keeper.start()
    for keeper in keepers:
        keeper.join()
