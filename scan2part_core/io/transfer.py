"""Puts remote files and zip members into a source's folder: whole or not at all, and never over another file."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self, TypeVar

import requests
from filelock import FileLock, Timeout

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError, InputError, error_context
from scan2part_core.base.progress import Progress
from scan2part_core.io import zip_format
from scan2part_core.io.archive import Member
from scan2part_core.io.fetched import Fetched
from scan2part_core.io.http import Host, HostError, RetryableError, validator

Result = TypeVar("Result")

_GAP_BYTES = 64 << 10  # members closer than this share a request
_SPAN_BYTES = 32 << 20
_TRIES = 3  # of bytes that arrive in full but are wrong
_PATIENCE = 50  # if this many jobs fail before any succeeds, the address is wrong
_DAMAGED = "try again later, or add its id to [sources] exclude"


class Transfer:
    """One source's download. The folder is locked once there is something to fetch, so a whole one may be read-only."""

    def __init__(self, source: str, folder: Path, connections: int, progress: Progress) -> None:
        self.source, self.folder, self.connections, self.progress = source, folder, connections, progress
        self.stopped = threading.Event()
        self._sizes: list[int] = []
        self._faults: dict[str, InputError] = {}
        self._held, self.locked = ExitStack(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    @property
    def fetched(self) -> Fetched:
        return Fetched(len(self._sizes), sum(self._sizes), dict(sorted(self._faults.items())))

    def each(self, label: str, jobs: Mapping[Path, Callable[[], Result]]) -> dict[Path, Result]:
        """Run jobs, several at a time. A job's fault is kept under its path; a `HostError` ends them all."""
        results: dict[Path, Result] = {}
        if not jobs:
            return results
        self.lock()
        self.progress(label, 0, len(jobs))
        threads = ThreadPoolExecutor(self.connections)
        try:
            futures = {threads.submit(job): path for path, job in jobs.items()}
            for done, future in enumerate(as_completed(futures), 1):
                try:
                    results[futures[future]] = future.result()
                except HostError:
                    raise
                except InputError as fault:
                    if done > _PATIENCE and not results:
                        raise
                    self.fail(futures[future], fault)
                self.progress(label, done, len(jobs))
        except BaseException:
            self.stopped.set()
            raise
        finally:
            threads.shutdown(cancel_futures=True)
        return results

    def fail(self, path: Path, fault: InputError) -> None:
        self._faults[str(path)] = fault

    def lock(self) -> None:
        if self.locked:
            return
        lock = FileLock(self.folder / ".download.lock")
        with self._writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                self._held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                self.progress("Waiting for another download", 0, 1)
                self._held.enter_context(lock.acquire())
                self.progress("Waiting for another download", 1, 1)
        self.locked = True

    def file(self, host: Host, path: str, target: Path, check: Callable[[Path], object], most_bytes: int = 0) -> None:
        """Fetch a whole file, resuming an earlier attempt. `check` raises `FormatError` if it is invalid."""
        draft, state = _beside(target, "part"), _beside(target, "state")

        def attempt() -> None:
            with self._writing(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                _fetch_rest(host, path, draft, state, most_bytes or limits.FILE_BYTES)
                state.unlink(missing_ok=True)
                try:
                    check(draft)
                except FormatError:
                    draft.unlink()
                    raise
                self._name(draft, target)

        if not os.path.lexists(target):
            _retry_damaged(host.name(path), attempt)

    def members(self, members: Mapping[str, Member], folder: Path, last: str) -> None:
        """Fetch members to `folder / role`. The role `last` marks the set as whole, so it is written last."""
        wanted = {role: member for role, member in members.items() if not os.path.lexists(folder / role)}
        held = None
        for role, data in read_members(wanted):
            if role == last:
                held = data
            else:
                self.write(folder / role, data)
        if held is not None:
            self.write(folder / last, held)

    def write(self, target: Path, data: bytes) -> None:
        with self._writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            with (draft := _beside(target, "part")).open("wb") as file:
                file.write(data)
                _flush(file)
            self._name(draft, target)

    def _name(self, draft: Path, target: Path) -> None:
        if os.path.lexists(target):
            draft.unlink()
        else:
            self._sizes.append(draft.stat().st_size)
            draft.rename(target)

    @contextmanager
    def _writing(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            fix = f"make room, or set [sources] {self.source} to a folder that you can write"
            raise HostError(path, f"it cannot be written: {error.strerror}", fix) from None


def read_members(members: Mapping[str, Member]) -> Iterator[tuple[str, bytes]]:
    """Members of one archive, by as few requests as their gaps allow."""
    runs: list[list[str]] = []
    for role in sorted(members, key=lambda role: members[role].start):
        with error_context(members[role].name, _DAMAGED):
            zip_format.check_entry(members[role].entry)
        near = runs and members[role].start - _end(members[runs[-1][-1]]) <= _GAP_BYTES
        if near and _end(members[role]) - members[runs[-1][0]].start <= _SPAN_BYTES:
            runs[-1].append(role)
        else:
            runs.append([role])
    for run in runs:
        yield from _read_run({role: members[role] for role in run})


def _read_run(members: Mapping[str, Member]) -> Iterator[tuple[str, bytes]]:
    first, *_ = members.values()
    span = first.archive.read(first.start, max(map(_end, members.values())) - first.start)

    def read(start: int, length: int) -> bytes:
        at = start - first.start
        return span[at : at + length] if at + length <= len(span) else first.archive.read(start, length)

    for role, member in members.items():
        data = None
        with suppress(FormatError):
            data = member.read(read)
        yield role, _retry_damaged(member.name, member.read) if data is None else data


def _end(member: Member) -> int:
    return member.start + member.entry.span


def _retry_damaged(name: str, attempt: Callable[[], Result]) -> Result:
    for _ in range(_TRIES - 1):
        with suppress(FormatError):
            return attempt()
    with error_context(name, _DAMAGED):
        return attempt()


def _fetch_rest(host: Host, path: str, draft: Path, state: Path, most_bytes: int) -> None:
    """Complete `draft`. `state` holds the ETag of the remote file that it is the start of."""
    headers: dict[str, str] = {}

    def ask_for_rest() -> None:
        headers.clear()
        if draft.exists() and state.exists() and (known := state.read_text("latin-1")):
            headers.update({"Range": f"bytes={draft.stat().st_size}-", "If-Range": known})

    def take(response: requests.Response) -> None:
        try:
            if response.status_code == 200:
                draft.write_bytes(b"")
                state.write_text(validator(response), "latin-1")
            elif not headers or response.status_code == 416 or host.range_of(path, response)[0] != draft.stat().st_size:
                state.unlink(missing_ok=True)
                raise RetryableError("the server sent another range than was asked for")
            with draft.open("ab") as file:
                for chunk in host.chunks(response):
                    if file.tell() + file.write(chunk) > most_bytes:
                        break
                else:
                    return _flush(file)
            draft.unlink()
            raise InputError(host.name(path), f"it is past the limit of {most_bytes:,} bytes", _DAMAGED)
        finally:
            ask_for_rest()

    ask_for_rest()
    host.get(path, headers, take)


def _beside(target: Path, suffix: str) -> Path:
    return target.with_name(f".{target.name}.{suffix}")


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
