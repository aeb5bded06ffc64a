"""Errors that a user can act on. They are shown as they are, never with a traceback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class Scan2PartError(Exception):
    """Any failure whose message is meant for the user."""


class InputError(Scan2PartError):
    """One bad file or setting: which, why, and how to fix it."""

    def __init__(self, file: object, cause: str, fix: str) -> None:
        self.file, self.cause, self.fix = str(file), cause, fix
        super().__init__(self.file, cause, fix)

    def __str__(self) -> str:
        return f"{self.file}\n  cause: {self.cause}\n  fix:   {self.fix}"


class InputErrors(Scan2PartError):
    """Every bad file that one pass found."""

    def __init__(self, faults: Iterable[InputError]) -> None:
        self.faults = list({str(fault): fault for fault in faults}.values())
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class FormatError(ValueError):
    """Why some bytes cannot be parsed. Whoever knows the file turns it into an `InputError`."""


@contextmanager
def error_context(file: object, fix: str) -> Iterator[None]:
    """Turn a failure to read or parse into an `InputError` that names `file`."""
    try:
        yield
    except FormatError as error:
        raise InputError(file, str(error), fix) from None
    except OSError as error:
        raise InputError(file, f"it cannot be read: {error.strerror or error}", fix) from None


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few, for a message."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def missing_extra(what: str, extra: str) -> Scan2PartError:
    fix = f"Install scan2part again with its `{extra}` extra; from a checkout, that is: pip install '.[{extra}]'"
    return Scan2PartError(f"{what}. {fix}")
