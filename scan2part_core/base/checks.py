"""Data checks. Each lists the ids that it finds at fault."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scan2part_core.base.errors import InputError, InputErrors, Scan2PartError, some

Find = Callable[..., Iterable[str] | Iterable[InputError]]


@dataclass(frozen=True)
class Check:
    name: str
    description: str  # what holds if it passes
    problem: str  # what is wrong with the offenders, and what to do
    find: Find
    blocks: bool | Callable[..., bool]  # does a failure stop the version?


@dataclass(frozen=True)
class Finding:
    check: Check
    offenders: list[str | InputError]
    blocking: bool

    @property
    def passed(self) -> bool:
        return not self.offenders

    @property
    def ids(self) -> list[str]:
        return [offender.file if isinstance(offender, InputError) else offender for offender in self.offenders]

    def as_error(self) -> Scan2PartError:
        """Bad files keep their cause and fix."""
        bad_files = [offender for offender in self.offenders if isinstance(offender, InputError)]
        return InputErrors(bad_files) if bad_files else Scan2PartError(str(self))

    def __str__(self) -> str:
        return f"{self.check.name}: {self.check.problem}\n  {some(self.ids, 8)}"


def check(problem: str, *, blocks: bool | Callable[..., bool] = False) -> Callable[[Find], Check]:
    """Declare a check. The function's name and docstring become the check's.

    The function, and `blocks` if it is one, takes the stage's result. Further parameters name earlier stages.
    """
    return lambda find: Check(find.__name__, inspect.getdoc(find) or "", problem, find, blocks)
