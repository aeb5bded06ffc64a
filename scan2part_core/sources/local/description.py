"""`ID.json`: what a user says of a scan, in its file's own frame and unit."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from scan2part_core.base.errors import FormatError, InputError, InputErrors
from scan2part_core.config.section import Section, Whole, validate
from scan2part_core.io.files import SourceFile, parse_file
from scan2part_core.io.text import parse_json


def _signed_axis(value: Any) -> Any:
    """`Y` means `+y`."""
    if not isinstance(value, str):
        return value
    axis = value.strip().lower()
    return "+" + axis if len(axis) == 1 else axis


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _flattened(value: Any) -> Any:
    is_rows = isinstance(value, list) and all(isinstance(row, list) and len(row) == 4 for row in value)
    return [number for row in value for number in row] if is_rows else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), BeforeValidator(_as_text)]
Axis = Annotated[Literal["+x", "-x", "+y", "-y", "+z", "-z"], BeforeValidator(_signed_axis)]
Matrix = Annotated[list[float], Field(min_length=16, max_length=16), BeforeValidator(_flattened)]


class DescribedBox(Section):
    center: list[float] = Field(min_length=3, max_length=3)
    size: list[Annotated[float, Field(gt=0)]] = Field(min_length=3, max_length=3)  # along the file's x, y and z
    heading_deg: float = 0  # then rotated about the up axis


class DescribedObject(Section):
    instance: Annotated[Whole, Field(gt=0)] | None = None
    category: Name | None = None
    box: DescribedBox | None = None
    shape: Name | None = None
    scan_from_partnet: Matrix | None = None

    @model_validator(mode="after")
    def _is_placed(self) -> Self:
        if (self.shape is None) != (self.scan_from_partnet is None):
            raise ValueError("shape and scan_from_partnet go together")
        if self.shape and self.box:
            raise ValueError("an object has a box or a shape, not both")
        if not (self.instance or self.box or self.shape):
            raise ValueError("an object needs an instance, a box, or a shape with its scan_from_partnet")
        if self.box and not (self.category or self.instance):
            raise ValueError("a box needs a category")
        if self.scan_from_partnet:
            matrix = np.reshape(self.scan_from_partnet, (4, 4))
            if not np.allclose(matrix[3], [0, 0, 0, 1]) or np.linalg.matrix_rank(matrix[:3, :3]) < 3:
                raise ValueError(
                    "scan_from_partnet must be invertible and written row by row, so it ends in 0, 0, 0, 1"
                )
        return self


class Description(Section):
    room: Name | None = None
    up: Axis | None = None
    unit_m: Annotated[float, Field(ge=1e-9, le=1e6)] | None = None
    objects: list[DescribedObject] = Field(default=[], max_length=10_000)

    @model_validator(mode="after")
    def _instances_differ(self) -> Self:
        instances = [one.instance for one in self.objects if one.instance]
        if len(set(instances)) < len(instances):
            raise ValueError(f"two objects have instance {max(instances, key=instances.count)}")
        return self


def read_description(file: SourceFile) -> Description:
    def parse(data: bytes) -> dict[str, Any]:
        if not isinstance(keys := parse_json(data), dict):
            raise FormatError('it is not a JSON object, such as {"room": "lab"}')
        return keys

    try:
        return validate(Description, parse_file(file, parse, "correct it, or remove it"), file.name)
    except InputErrors as errors:
        causes, fixes = zip(*((fault.cause, fault.fix) for fault in errors.faults[:5]), strict=True)
        raise InputError(file.name, "; ".join(causes), "; ".join(dict.fromkeys(fixes))) from None
