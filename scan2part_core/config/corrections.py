"""One `[[corrections]]` table of the settings."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from scan2part_core.config.section import Section, Whole

Triple = Annotated[list[float], Field(min_length=3, max_length=3)]


def _as_text(value: Any) -> Any:
    return str(value).strip() if type(value) in (str, int) else value


def _per_axis(value: Any) -> Any:
    return value if isinstance(value, list) else [value] * 3


class Correction(Section):
    scene: Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
    object: Whole = Field(ge=0)
    reason: Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
    drop: bool = False
    shift_m: Triple = [0.0, 0.0, 0.0]
    rotate_deg: float = 0.0
    scale: Annotated[
        list[Annotated[float, Field(ge=0.01, le=100)]], BeforeValidator(_per_axis), Field(min_length=3, max_length=3)
    ] = [1.0, 1.0, 1.0]
    shape: Annotated[str, BeforeValidator(_as_text)] = ""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        changes = self.model_dump(exclude={"scene", "object", "reason", "drop"}, exclude_defaults=True)
        if self.drop and changes:
            raise ValueError(f"{self} drops the object, so it cannot also have {' or '.join(changes)}")
        if not self.drop and not changes:
            raise ValueError(f"{self} changes nothing: give it drop = true, shift_m, rotate_deg, scale or shape")
        return self

    def __str__(self) -> str:
        return f"the correction of {self.scene} object {self.object}"
