"""A table of `scan2part.toml`, and errors that say which key is wrong and what was meant."""

import difflib
import tomllib
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from scan2part_core.base.errors import FormatError, InputError, InputErrors, error_context
from scan2part_core.base.ids import folded
from scan2part_core.io.text import parse_text

Model = TypeVar("Model", bound=BaseModel)


def any_case(value: Any) -> Any:
    return folded(value) if isinstance(value, str) else value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


AnyCase = BeforeValidator(any_case)
Whole = Annotated[int, BeforeValidator(_whole)]
Ids = Annotated[list[Annotated[str, AnyCase]], AfterValidator(lambda ids: sorted(set(ids)))]


class SettingError(InputError):
    section = ""  # such as `taxonomy` or `experiments.NAME`


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


def parse_toml(data: bytes, file: object) -> dict[str, Any]:
    with error_context(file, "save it as UTF-8"):
        text = parse_text(data)
    with error_context(file, "correct that line; text needs quotes, and a Windows path needs 'single' ones"):
        try:
            return tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise FormatError(f"it is not valid TOML: {error}") from None


def validate(model: type[Model], data: object, file: object, table: str = "") -> Model:
    """`data` as a `model`, or `InputErrors` for every wrong key. `table` is where `data` stands in the file."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputErrors(_fault(model, problem, file, table) for problem in error.errors()) from None


def _fault(model: type[BaseModel], problem: ErrorDetails, file: object, table: str) -> SettingError:
    fault = SettingError(file, *_explain(model, problem, table))
    fault.section = table or str(next(iter(problem["loc"]), ""))
    return fault


def _explain(model: type[BaseModel], problem: ErrorDetails, table: str) -> tuple[str, str]:
    """The cause and the fix of one problem."""
    *sections, key = [step for step in problem["loc"] if isinstance(step, str)] or [""]
    where = _place([table, *sections], key)
    if problem["type"] == "missing":
        return f"{where} is missing", "add it"
    if problem["type"] != "extra_forbidden":
        reason = problem["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        value = "" if isinstance(problem["input"], dict) else f" is {problem['input']!r}, but"
        return f"{where}{value or ':'} {reason}", "correct it, or delete it to take the default"
    known = _keys(model)
    siblings = {name: path for path, name in known if path == sections}
    elsewhere = {name: path for path, name in known}
    for choices, cutoff in (siblings, 0.75), (elsewhere, 0.75), (siblings, 0.55):
        for nearest in difflib.get_close_matches(key.lower(), choices, 1, cutoff):
            return f"{where} is not a setting", f"did you mean {_place([table, *choices[nearest]], nearest)}?"
    return f"{where} is not a setting", f"delete it, or use one of {', '.join(siblings)}"


def _keys(model: type[BaseModel]) -> list[tuple[list[str], str]]:
    """Every key of a model and of the models in it, each with the sections that lead to it."""
    keys: list[tuple[list[str], str]] = []
    for name, field in model.model_fields.items():
        keys.append(([], name))
        for kind in field.annotation, *get_args(field.annotation):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                keys += [([name, *path], key) for path, key in _keys(kind)]
    return keys


def _place(sections: list[str], key: str) -> str:
    return ".".join(filter(None, [*sections, key]))
