"""What a download did."""

from dataclasses import dataclass, field

from scan2part_core.base.errors import InputError


@dataclass(frozen=True)
class Fetched:
    files: int = 0
    bytes: int = 0  # as written, so unpacked
    faults: dict[str, InputError] = field(default_factory=dict)  # by the path that is still missing
