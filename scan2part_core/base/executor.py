"""Runs independent tasks on all cores. One task's bad input does not stop the others."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Any, Self, TypeVar

import loky

from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.base.progress import Progress, silent

Task = TypeVar("Task")
Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Executor:
    """A pool of processes or a Dask cluster. Neither is started or contacted until there is work for it."""

    def __init__(self, workers: int = 0, progress: Progress = silent, scheduler: str = "") -> None:
        self.workers, self.progress, self.scheduler = workers or loky.cpu_count(), progress, scheduler
        self._started = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._started.__exit__(*exception)
        self.__dict__.pop("_pool", None)

    def map(
        self, label: str, work: Callable[[Task], Result], tasks: Sequence[Task], *, batch: int = 1
    ) -> list[Result | InputError]:
        """Each task's result or fault, in order. `batch` tasks should take about a second."""
        results: list[Result | InputError] = []
        if tasks:
            self.progress(label, 0, len(tasks))
        with ExitStack() as on_failure:
            on_failure.push(self)  # an interrupt or a full disk must not wait for the tasks that are queued
            for finished in self._run(work, tasks, batch):
                results += finished
                self.progress(label, len(results), len(tasks))
            on_failure.pop_all()
        return results

    def _run(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], batch: int
    ) -> Iterator[list[Result | InputError]]:
        if not tasks or (not self.scheduler and (self.workers == 1 or len(tasks) <= batch)):
            yield from (_attempt(work, [task]) for task in tasks)
            return
        size = max(1, min(batch, len(tasks) // (4 * self.workers)))
        try:
            futures = deque(
                self._pool.submit(_attempt, work, tasks[at : at + size]) for at in range(0, len(tasks), size)
            )
            while futures:
                yield futures.popleft().result()
        except BrokenExecutor:
            raise Scan2PartError(
                "A worker process was killed, perhaps for lack of memory. Finished work is kept: "
                "run again, with fewer [compute] workers if it recurs."
            ) from None

    @cached_property
    def _pool(self) -> Any:
        if self.scheduler:
            from scan2part_core.base.cluster import Cluster

            return self._started.enter_context(closing(Cluster(self.scheduler, self.progress)))
        pool = loky.ProcessPoolExecutor(self.workers, initializer=_end_with, initargs=(os.getpid(),), env=_ONE_THREAD)
        self._started.push(lambda failure, *_: pool.shutdown(kill_workers=bool(failure)))
        return pool


def _attempt(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result | InputError]:
    results: list[Result | InputError] = []
    for task in tasks:
        try:
            results.append(work(task))
        except InputError as fault:
            results.append(InputError(fault.file, fault.cause, fault.fix))  # without the frames that it keeps alive
    return results


def _end_with(parent: int) -> None:
    """Make this worker exit when its parent is gone, even if that was killed outright."""

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends its workers quietly

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
