"""The contents of `scan2part.toml`. Every key has a default, and an unknown key is an error."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    field_validator,
    model_validator,
)

from scan2part_core.base.ids import folded
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.corrections import Correction
from scan2part_core.config.section import AnyCase, Ids, Section, Whole, any_case, validate
from scan2part_core.store.artifacts import Store

if TYPE_CHECKING:
    from scan2part_core.base.executor import Executor


def _part_path(path: str) -> str:
    if not all(steps := [step.strip() for step in path.strip().strip("/").split("/")]):
        raise ValueError('it should be a path such as "Chair/chair_base"')
    return "/".join(steps)


def _not_latest(version: str) -> str:
    if folded(version) == "latest":
        raise ValueError("keep needs an id or a tag, since the latest version changes with every build")
    return version


PartPath = Annotated[str, AfterValidator(_part_path)]
PartPaths = Annotated[list[PartPath], AfterValidator(lambda paths: sorted(set(paths)))]
KeptVersion = Annotated[str, AfterValidator(_not_latest)]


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
        if not is_list and any_case(value) not in ("all", "present"):
            raise ValueError('it should be "all", "present" or a list such as ["scene0470_00"]')
        return any_case(value)

    def selects(self, scene: str) -> bool:
        """Do `scenes` and `exclude` leave this scan?"""
        return (isinstance(self.scenes, str) or scene.lower() in self.scenes) and scene.lower() not in self.exclude


class DownloadSettings(Section):
    accepted_terms: list[Annotated[Literal["scannet", "scan2cad", "shapenet", "partnet", "s3dis"], AnyCase]] = []
    connections: Whole = Field(default=8, ge=1, le=64)


class PlacementSettings(Section):
    retrieve_missing: bool = False
    library_size: Whole = Field(default=200, ge=0)


class VoxelSettings(Section):
    sizes_cm: Annotated[
        list[Annotated[Whole, Field(ge=1, le=50)]],
        Field(min_length=1),
        AfterValidator(lambda sizes: sorted(set(sizes), reverse=True)),
    ] = [5, 2]
    transfer: Annotated[Literal["fitted", "nearest"], AnyCase] = "fitted"
    reach_m: float = Field(default=0.10, ge=0, le=0.5)
    geometry: Annotated[Literal["mesh", "frames"], AnyCase] = "mesh"
    mask_structure: bool = True


class TaxonomySettings(Section):
    threshold: Whole = Field(default=1800, ge=0)
    preset: Annotated[Literal["pruned", "paper"], AnyCase] = "pruned"
    drop: PartPaths = []
    merge: PartPaths = []
    rename: dict[PartPath, PartPath] = {}
    keep: KeptVersion = ""

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.preset == "paper" and (self.drop or self.merge or self.rename):
            raise ValueError("the paper's classes are fixed, so they take no drop, merge or rename")
        return self


class SplitSettings(Section):
    test: float = Field(default=0.20, ge=0, lt=1)
    val: float = Field(default=0.05, ge=0, lt=1)
    seed: Whole = Field(default=0, ge=0)
    keep: KeptVersion = ""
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
    "voxels": {"transfer": "nearest", "reach_m": 0.07, "mask_structure": False},
    "taxonomy": {"preset": "paper"},
    "split": {"preset": "authors"},
}
"""What `protocol = "paper"` sets, whatever those keys say."""


class Settings(Section):
    protocol: Annotated[Literal["default", "paper"], AnyCase] = "default"
    sources: SourceSettings = Field(default_factory=SourceSettings)
    download: DownloadSettings = Field(default_factory=DownloadSettings)
    placement: PlacementSettings = Field(default_factory=PlacementSettings)
    voxels: VoxelSettings = Field(default_factory=VoxelSettings)
    taxonomy: TaxonomySettings = Field(default_factory=TaxonomySettings)
    split: SplitSettings = Field(default_factory=SplitSettings)
    corrections: list[Correction] = []
    store: StoreSettings = Field(default_factory=StoreSettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)
    dagster: DagsterSettings = Field(default_factory=DagsterSettings)
    experiments: dict[str, dict[str, Any]] = {}  # the training package validates these

    @model_validator(mode="before")
    @classmethod
    def _apply_protocol(cls, tables: Any) -> Any:
        if not isinstance(tables, dict) or any_case(tables.get("protocol")) != "paper":
            return tables
        given = {section: tables.get(section, {}) for section in PAPER_PROTOCOL}
        return tables | {
            section: keys | PAPER_PROTOCOL[section] for section, keys in given.items() if isinstance(keys, dict)
        }

    def overridden(self, changes: Mapping[str, Mapping[str, Any]]) -> "Settings":
        """These settings with some keys of some sections replaced, even those that the protocol has set."""
        sections = self.model_dump(exclude={"protocol"})
        merged = sections | {section: {**sections[section], **keys} for section, keys in changes.items()}
        return validate(Settings, merged, "the run's overrides").model_copy(update={"protocol": self.protocol})
