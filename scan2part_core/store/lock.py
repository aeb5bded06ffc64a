"""One writer at a time. The operating system holds the lock, so it ends with the process that took it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from scan2part_core.base.errors import InputError
from scan2part_core.base.progress import Progress
from scan2part_core.store.artifacts import Store


@contextmanager
def writing(home: Path, store: Store, progress: Progress) -> Iterator[None]:
    """Wait for any other build or clean-up of this store to end, and keep them out meanwhile."""
    lock = _lock(home, store)
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress("Waiting for another build", 0, 1)
            lock.acquire()
            progress("Waiting for another build", 1, 1)
    except OSError as error:
        raise InputError(
            lock.lock_file, f"it cannot be written: {error.strerror}", "build in a home of your own"
        ) from None
    try:
        yield
    finally:
        lock.release()


def being_written(home: Path, store: Store) -> bool:
    try:
        with _lock(home, store).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _lock(home: Path, store: Store) -> BaseFileLock:
    return FileLock((home if "://" in store.url else Path(store.url)) / ".lock", thread_local=False)
