"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many items are finished, and how many there are."""


def silent(label: str, done: int, total: int) -> None:
    """Show no progress."""
