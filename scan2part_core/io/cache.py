"""Caches what was read from each source file until its stamp changes, so an unchanged file is never read again."""

import json
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from scan2part_core.base.digest import digest_bytes, digest_values
from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_core.base.output import write_whole
from scan2part_core.base.progress import Progress, silent
from scan2part_core.io.files import Pinned, SourceFile, digest_file, fetch_again, parse_file

Value = TypeVar("Value")


def read_cached(file: Path) -> bytes | None:
    """What `write_cached` wrote under this name; None if the file is missing or differs in any way."""
    with suppress(OSError):
        data, _, checksum = file.read_bytes().rpartition(b"\n")
        if checksum == _checksum(file, data):
            return data
    return None


def write_cached(file: Path, data: bytes) -> None:
    with suppress(Scan2PartError):  # a read-only home has no cache
        write_whole(file, data + b"\n" + _checksum(file, data))


def _checksum(file: Path, data: bytes) -> bytes:
    return digest_values(file.name, digest_bytes(data)).encode()


class SourceCache:
    """One JSON file for each kind of fact. Losing or damaging one costs only time."""

    def __init__(self, folder: Path, progress: Progress = silent) -> None:
        self.folder, self.progress = folder, progress

    def remember(self, kind: str, stamp: object, learn: Callable[[], Value]) -> Value:
        """`learn()`, a JSON value, as of `stamp`. Give `kind` a new name when the value's form changes."""
        stamp, kept = digest_values(stamp), self._load(kind)
        if stamp not in kept:
            self._save(kind, kept := {stamp: learn()})
        return kept[stamp]

    def remember_each(
        self, kind: str, stamp: str, keys: Collection[str], learn: Callable[[set[str]], Mapping[str, Any]]
    ) -> dict[str, Any]:
        """A JSON value or None for each key, as of `stamp`. `learn` is asked only for keys that are new."""
        kept = self._load(kind).get(stamp, {})
        if new := set(keys) - kept.keys():
            kept |= dict.fromkeys(new) | dict(learn(new))
            self._save(kind, {stamp: kept})
        return {key: kept[key] for key in keys}

    def parsed(self, kind: str, file: SourceFile, parse: Callable[[bytes], Value], fix: str) -> Value:
        return self.remember(kind, [file.name, file.stamp], lambda: parse_file(file, parse, fix))

    def pin(
        self,
        source: str,
        groups: Mapping[str, Mapping[str, SourceFile]],
        check: Callable[[str, bytes], None] = lambda role, data: None,
        fix: Callable[[str], str] = fetch_again,
    ) -> tuple[dict[str, dict[str, Pinned]], list[InputError]]:
        """Digest each scan's or model's files. One with a file that is unreadable or fails `check` is left out."""
        kept = self._load(f"digests-{source}")
        stamps = {
            owner: digest_bytes(ascii([(role, file.name, file.stamp) for role, file in files.items()]).encode())
            for owner, files in groups.items()
        }
        changed = [owner for owner, stamp in stamps.items() if kept.get(owner, [None])[0] != stamp]

        def digest(owner: str) -> list[str] | InputError:
            try:
                return [digest_file(file, fix(owner), partial(check, role)) for role, file in groups[owner].items()]
            except InputError as fault:
                return fault

        faults = {}
        if changed:
            threads = ThreadPoolExecutor(4)  # reading and hashing both release the GIL
            try:
                for done, (owner, digests) in enumerate(zip(changed, threads.map(digest, changed), strict=True), 1):
                    if isinstance(digests, InputError):
                        faults[owner] = digests
                    else:
                        kept[owner] = [stamps[owner], *digests]
                    self.progress(f"Digesting {source}", done, len(changed))
            finally:
                threads.shutdown(cancel_futures=True)
                self._save(f"digests-{source}", kept)
        pinned = {
            owner: {role: Pinned(files[role], digest) for role, digest in zip(files, kept[owner][1:], strict=True)}
            for owner, files in groups.items()
            if owner not in faults
        }
        return pinned, list(faults.values())

    def _load(self, kind: str) -> dict[str, Any]:
        return json.loads(read_cached(self.folder / f"{kind}.json") or "{}")

    def _save(self, kind: str, facts: dict[str, Any]) -> None:
        write_cached(self.folder / f"{kind}.json", json.dumps(facts).encode())
