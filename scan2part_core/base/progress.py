"""How long work tells its caller where it stands."""

import sys
from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many items are finished, and how many there are."""

Notify = Callable[[str], None]
"""Shows the user a sentence that qualifies a result."""


def to_stderr(notice: str) -> None:
    print(f"Note: {notice}", file=sys.stderr)


def silent(label: str, done: int, total: int) -> None:
    """Show no progress."""
