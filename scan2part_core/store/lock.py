"""One writer at a time. The operating system holds the lock, so it ends with the process that took it.

Object storage has no such lock. There, each home locks only itself, and puts a note under `busy/` while it writes.
Builds of several homes may overlap, since they only add files; `gc` and any other writer never do.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from scan2part_core.base.errors import InputError
from scan2part_core.base.progress import Progress
from scan2part_core.store.artifacts import Store, StoreError
from scan2part_core.store.homes import Homes


@contextmanager
def writing(home: Path, store: Store, progress: Progress, *, removing: bool = False) -> Iterator[None]:
    """Wait for any other build or `gc` of this store to end, and keep them out meanwhile."""
    lock = _lock(home, store)
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress("Waiting for another build", 0, 1)
            lock.acquire()
            progress("Waiting for another build", 1, 1)
    except OSError as error:
        folder = "the home" if store.remote else "[store] url"
        fix = f"choose for {folder} a folder that you can write, on a file system that supports file locks (flock)"
        raise InputError(lock.lock_file, f"it cannot be locked: {error.strerror}", fix) from None
    with ExitStack() as held:
        held.callback(lock.release)
        if store.home:
            home_id = Homes(store).join()
            if store.remote:
                held.enter_context(_busy(store, home_id, {"home": str(home), "removing": removing}))
        yield


def being_written(home: Path, store: Store) -> bool:
    try:
        with _lock(home, store).acquire(blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # a build would say why the lock cannot be taken
        return False


def _lock(home: Path, store: Store) -> BaseFileLock:
    return FileLock((store.folder or home) / ".lock", thread_local=False)


@contextmanager
def _busy(store: Store, home_id: str, note: dict) -> Iterator[None]:
    """Each writer leaves its note before it looks for others, so of any two, at least one sees the other."""
    store.put(mine := f"busy/{home_id}", {}, note)
    try:
        for name in store.names("busy"):
            if name != mine and (other := store.record(name)) and (note["removing"] or other.meta["removing"]):
                cause = f"the home {other.meta['home']} is {'running gc' if other.meta['removing'] else 'writing'} here"
                fix = "run again when it has finished; if it was killed, repeat its command there or delete this file"
                raise InputError(store.locate(f"{name}.json"), cause, fix)
        yield
    finally:
        with suppress(StoreError):  # the home's next write replaces the note
            store.remove_record(mine)
