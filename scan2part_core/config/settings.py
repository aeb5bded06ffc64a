"""The contents of `scan2part.toml`. Every key has a default, and an unknown key is an error."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from scan2part_core.base.errors import FormatError, InputError, InputErrors, error_context
from scan2part_core.base.ids import folded
from scan2part_core.base.progress import Progress, silent
from scan2part_core.io.text import parse_text
from scan2part_core.store.artifacts import Store

if TYPE_CHECKING:
    from scan2part_core.base.executor import Executor

Model = TypeVar("Model", bound=BaseModel)


def _folded(value: Any) -> Any:
    return folded(value) if isinstance(value, str) else value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


AnyCase = BeforeValidator(_folded)
Whole = Annotated[int, BeforeValidator(_whole)]
Ids = Annotated[list[Annotated[str, AnyCase]], AfterValidator(lambda ids: sorted(set(ids)))]


class SettingError(InputError):
    section = ""  # such as `taxonomy` or `experiments.NAME`


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class SourceSettings(Section):
    root: str = "sources"
    scannet: str = ""
    scan2cad: str = ""
    shapenet: str = ""
    partnet: str = ""
    s3dis: str = ""
    local: str = ""
    scenes: Literal["all", "present"] | Ids = "all"
    exclude: Ids = []

    @field_validator("scenes", mode="before")
    @classmethod
    def _names_scans(cls, value: Any) -> Any:
        is_list = isinstance(value, list) and value and all(isinstance(scene, str) for scene in value)
        if not is_list and _folded(value) not in ("all", "present"):
            raise ValueError('it should be "all", "present" or a list such as ["scene0470_00"]')
        return _folded(value)

    def selects(self, scene: str) -> bool:
        """Do `scenes` and `exclude` leave this scan?"""
        return (isinstance(self.scenes, str) or scene.lower() in self.scenes) and scene.lower() not in self.exclude


class DownloadSettings(Section):
    accepted_terms: list[Annotated[Literal["scannet", "scan2cad", "shapenet", "partnet", "s3dis"], AnyCase]] = []
    connections: Whole = Field(default=8, ge=1, le=64)


class VoxelSettings(Section):
    sizes_cm: Annotated[
        list[Annotated[Whole, Field(ge=1, le=50)]],
        Field(min_length=1),
        AfterValidator(lambda sizes: sorted(set(sizes), reverse=True)),
    ] = [5, 2]
    reach_m: float = Field(default=0.10, ge=0, le=0.5)
    geometry: Annotated[Literal["mesh", "frames"], AnyCase] = "mesh"
    mask_structure: bool = True


class TaxonomySettings(Section):
    threshold: Whole = Field(default=1800, ge=0)
    preset: Annotated[Literal["pruned", "paper"], AnyCase] = "pruned"


class SplitSettings(Section):
    test: float = Field(default=0.20, ge=0, lt=1)
    val: float = Field(default=0.05, ge=0, lt=1)
    seed: Whole = Field(default=0, ge=0)
    keep: str = ""
    preset: Annotated[Literal["balanced", "scannet", "authors"], AnyCase] = "balanced"
    test_list: str = ""

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.test + self.val >= 1:
            raise ValueError("test and val leave nothing to train on")
        if self.preset != "balanced" and not self.test_list:
            chosen = f'preset "{self.preset}"' + ' (which protocol = "paper" also chooses)' * (self.preset == "authors")
            raise ValueError(f"{chosen} needs test_list, the file that lists its test scans")
        if self.preset == "balanced" and self.test_list:
            raise ValueError('test_list needs preset = "scannet" or "authors"')
        if _folded(self.keep) == "latest":
            raise ValueError("keep needs an id or a tag, since the latest version changes with every build")
        if self.preset != "balanced" and self.keep:
            raise ValueError("keep and a fixed list of test scans exclude each other")
        return self


class StoreSettings(Section):
    url: str = Field(default="store", min_length=1)


class ComputeSettings(Section):
    workers: Whole = Field(default=0, ge=0, le=1024)
    scheduler: str = ""
    instance: str = Field(default=".dagster", min_length=1)

    def executor(self, store: Store, progress: Progress = silent) -> "Executor":
        """For tasks that use `store`."""
        from scan2part_core.base.executor import Executor

        return Executor(1, progress) if store.private else Executor(self.workers, progress, self.scheduler)


class ScheduleSettings(Section):
    cron: str = "0 2 * * *"
    poll_sources_s: float = Field(default=300, ge=0)


class DagsterSettings(Section):
    key_prefix: str = ""

    @field_validator("key_prefix")
    @classmethod
    def _is_key(cls, value: str) -> str:
        if not re.fullmatch(r"([\w-]+(/[\w-]+)*)?", value := value.strip().strip("/"), re.ASCII):
            raise ValueError('it should be letters, digits, _ and -, such as "parts" or "vision/parts"')
        return value


PAPER_PROTOCOL: dict[str, dict[str, Any]] = {
    "voxels": {"reach_m": 0.07, "mask_structure": False},
    "taxonomy": {"preset": "paper"},
    "split": {"preset": "authors"},
}
"""What `protocol = "paper"` sets, whatever those keys say."""


class Settings(Section):
    protocol: Annotated[Literal["default", "paper"], AnyCase] = "default"
    sources: SourceSettings = Field(default_factory=SourceSettings)
    download: DownloadSettings = Field(default_factory=DownloadSettings)
    voxels: VoxelSettings = Field(default_factory=VoxelSettings)
    taxonomy: TaxonomySettings = Field(default_factory=TaxonomySettings)
    split: SplitSettings = Field(default_factory=SplitSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)
    dagster: DagsterSettings = Field(default_factory=DagsterSettings)
    experiments: dict[str, dict[str, Any]] = {}  # the training package validates these

    @model_validator(mode="before")
    @classmethod
    def _apply_protocol(cls, tables: Any) -> Any:
        if not isinstance(tables, dict) or _folded(tables.get("protocol")) != "paper":
            return tables
        given = {section: tables.get(section, {}) for section in PAPER_PROTOCOL}
        return tables | {
            section: keys | PAPER_PROTOCOL[section] for section, keys in given.items() if isinstance(keys, dict)
        }

    def overridden(self, changes: Mapping[str, Mapping[str, Any]]) -> "Settings":
        """These settings with some keys of some sections replaced, even those that the protocol has set."""
        sections = self.model_dump(exclude={"protocol"})
        merged = {section: {**keys, **changes.get(section, {})} for section, keys in sections.items()}
        return validate(Settings, merged, "the run's overrides").model_copy(update={"protocol": self.protocol})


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
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [([name, *path], key) for path, key in _keys(field.annotation)]
    return keys


def _place(sections: list[str], key: str) -> str:
    return ".".join(filter(None, [*sections, key]))
