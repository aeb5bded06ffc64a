"""A Dask cluster in the place of the local process pool. Dask runs a lost worker's tasks again elsewhere."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from scan2part_core.base.errors import InputError, Scan2PartError, missing_extra
from scan2part_core.base.progress import Progress

try:
    import distributed
except ImportError:
    raise missing_extra("[compute] scheduler needs Dask", "cluster") from None


class Cluster:
    def __init__(self, address: str, progress: Progress) -> None:
        try:
            self.client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            fix = "start it, or correct or delete [compute] scheduler"
            raise InputError(address, f"no Dask scheduler answers there: {error}", fix) from None
        if not self.client.nthreads():
            progress("Waiting for a Dask worker", 0, 1)
            self.client.wait_for_workers(1)
            progress("Waiting for a Dask worker", 1, 1)

    def submit(self, work: Callable[..., Any], *arguments: Any) -> "_Pending":
        # A closure, so that Dask does not search the arguments for tasks of its own.
        return _Pending(self.client.submit(lambda: work(*arguments), pure=False))

    def close(self) -> None:
        self.client.close()


class _Pending:
    def __init__(self, future: distributed.Future) -> None:
        self.future = future

    def result(self) -> Any:
        try:
            return self.future.result()
        except (distributed.KilledWorker, CancelledError) as error:
            raise Scan2PartError(
                f"The Dask cluster gave up a task. Finished work is kept: run again.\n{error}"
            ) from None
