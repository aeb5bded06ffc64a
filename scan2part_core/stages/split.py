"""Each scan's split. A room stays where it is for as long as `[split]` is unchanged; only new rooms are placed."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scan2part_core.base.checks import check
from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError, error_context
from scan2part_core.base.ids import folded
from scan2part_core.config.settings import SplitSettings
from scan2part_core.dataset.version import Dataset
from scan2part_core.io.text import parse_scan_list
from scan2part_core.labels.split import SPLITS, balanced_split, listed_split
from scan2part_core.labels.taxonomy import lineage
from scan2part_core.sources.base import Sources
from scan2part_core.sources.protocols import known_scenes
from scan2part_core.stages.catalog import Catalog
from scan2part_core.stages.occurrences import Occurrences
from scan2part_core.stages.stage import Context, stage
from scan2part_core.stages.voxels import VoxelStores
from scan2part_core.store.artifacts import Damaged, Store
from scan2part_core.store.room_splits import RoomSplits
from scan2part_core.store.tables import Table
from scan2part_core.store.versions import Versions

_SHARE_TOLERANCE = 0.05


@dataclass(frozen=True)
class SplitPlan:
    """The `[split]` settings, with the file or version that they name looked up."""

    settings: SplitSettings
    test_scans: list[str]
    kept_version: str

    @classmethod
    def of(cls, sources: Sources, store: Store) -> "SplitPlan":
        settings, test_scans = sources.settings.split, []
        if settings.test_list:
            file = sources.home.resolve(settings.test_list)
            with error_context(file, "name a file of scan ids, one a line, as [split] test_list"):
                test_scans = parse_scan_list(file.read_bytes(), lambda: known_scenes(sources))
        return cls(settings, test_scans, Versions(store).resolve(settings.keep) if settings.keep else "")

    @property
    def recorded(self) -> SplitSettings:
        """As a version holds them: a digest for the list, and no `keep`, which tells only how rooms were placed."""
        test_list = digest_values(self.test_scans) if self.test_scans else ""
        return self.settings.model_copy(update={"keep": "", "test_list": test_list})

    @property
    def rules_key(self) -> str:
        return digest_values(self.recorded.model_dump(exclude_defaults=True))

    @property
    def key(self) -> str:
        return digest_values(self.rules_key, self.kept_version)


@stage(key=lambda plan: plan.key, probe=lambda sources, store: SplitPlan.of(sources, store).key)
def split_settings(context: Context) -> SplitPlan:
    """The `[split]` section of scan2part.toml: the shares of train, val and test."""
    return SplitPlan.of(context.sources, context.store)


@dataclass(frozen=True)
class Split:
    table: Table  # of the scans
    plan: SplitPlan
    rooms: dict[str, str]  # the split of every room that was ever placed under these settings


@check(
    "These rooms have scans in two splits, so test scores would be too good. Only the authors' split may be like "
    "that: use a list, or keep a version, that holds rooms together.",
    blocks=lambda split, split_settings: split_settings.settings.preset != "authors",
)
def rooms_in_one_set(split: Split) -> list[str]:
    """No room has scans in two splits. The authors' split is not blocked."""
    splits = split.table.frame.groupby("room").split.nunique()
    return list(splits.index[splits > 1])


@check("These splits have no labelled scan: there are too few rooms, or [split] test_list names none of them.")
def sets_filled(split: Split, split_settings: SplitPlan) -> list[str]:
    """Every split has a labelled scan."""
    scenes, settings = split.table.frame, split_settings.settings
    wanted = {"train": True, "val": settings.val, "test": settings.test or settings.test_list}
    return [name for name in SPLITS if wanted[name] and not scenes.voxels[scenes.split == name].any()]


@stage(revision=2, key=lambda split: split.table.key, checks=[rooms_in_one_set, sets_filled], kinds=["parquet"])
def split(
    context: Context, catalog: Catalog, voxels: VoxelStores, occurrences: Occurrences, split_settings: SplitPlan
) -> Split:
    """Each scan's split. Rescans of a room stay together, rooms stay where they are, and every class gets its share."""
    plan, settings = split_settings, split_settings.settings
    rooms = {scene: catalog.scans[scene].ref.room for scene in voxels.surveys}
    kept = Dataset(context.store, plan.kept_version) if plan.kept_version else None
    placed = _placed_before(context, plan) | (_room_splits(kept.scenes, plan) if kept else {})
    keep = {scene: placed[folded(room)] for scene, room in rooms.items() if folded(room) in placed}

    counts = _node_counts(occurrences.table.frame, list(rooms))
    if plan.test_scans:
        listed = set(plan.test_scans)
        test_scans = [scene for scene in rooms if scene.lower() in listed]
        splits = listed_split(counts, test_scans, settings.val, settings.seed, keep=keep, rooms=rooms)
    else:
        splits = balanced_split(counts, settings.test, settings.val, settings.seed, keep=keep, rooms=rooms)
    if kept:
        splits.update(kept.scenes.set_index("scene").split)  # differs only if that version has a room in two splits
        _require_shares(context, kept, settings, splits, has_new_rooms=not {*rooms.values()} <= {*kept.scenes.room})

    key = context.item_key(occurrences.objects.key, splits.to_dict(), rooms)
    table = context.table("scenes", lambda: _rows(voxels, occurrences, rooms, splits.to_dict()), key)
    return Split(table, plan, placed | _room_splits(table.frame, plan))


def _placed_before(context: Context, plan: SplitPlan) -> dict[str, str]:
    """The store remembers rooms that have since been excluded. The latest version has the last word."""
    placed = RoomSplits(context.store, plan.rules_key).read()
    if latest := context.versions.latest(own=True):
        with suppress(Damaged):
            before = Dataset(context.store, latest.version)
            if before.settings.split.model_copy(update={"keep": ""}) == plan.recorded:
                placed |= _room_splits(before.scenes, plan)
    return placed


def _room_splits(scenes: pd.DataFrame, plan: SplitPlan) -> dict[str, str]:
    """By folded name. A list decides the test scans by itself, and a room is not placed until it has a label."""
    placed = scenes[scenes.groupby("room").voxels.transform("sum") > 0]
    if plan.test_scans:
        placed = placed[placed.split != "test"]
    return dict(zip(map(folded, placed.room), placed.split, strict=True))


def _node_counts(occurrences: pd.DataFrame, scenes: list[str]) -> pd.DataFrame:
    """Each scan's voxels under every node of the unpruned tree, so that no threshold plays a part."""
    by_path = occurrences.pivot_table("voxels", "scene", "path", "sum").reindex(scenes).fillna(0)
    lines = [set(lineage(path)) for path in by_path.columns]
    nodes = sorted(set().union(*lines))
    under = np.reshape([[node in line for node in nodes] for line in lines], (len(lines), len(nodes)))
    return pd.DataFrame(by_path.to_numpy(float) @ under, by_path.index, nodes)


def _require_shares(
    context: Context, kept: Dataset, settings: SplitSettings, splits: pd.Series, *, has_new_rooms: bool
) -> None:
    """Kept rooms cannot move, so only new rooms can bring about other shares than the kept version's."""
    for name in "test", "val":
        wanted, before, reached = getattr(settings, name), getattr(kept.settings.split, name), (splits == name).mean()
        if wanted != before and (not has_new_rooms or abs(reached - wanted) > _SHARE_TOLERANCE):
            cause = (
                f"split.{name} is {wanted}, but split.keep holds the rooms of version {kept.version} at {reached:.2f}"
            )
            fix = f"set {name} = {before} to keep those rooms, or delete keep to place all rooms anew"
            raise InputError(context.sources.home.settings_file, cause, fix)


def _rows(
    voxels: VoxelStores, occurrences: Occurrences, rooms: Mapping[str, str], splits: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    objects = occurrences.objects.frame.dropna(subset="fit").scene.value_counts()
    for scene, survey in voxels.surveys.items():
        labelled = survey.meta["labelled"]
        counts = {"objects": objects.get(scene, 0), "parts": len(labelled), "voxels": sum(labelled)}
        yield survey.meta | counts | {"scene": scene, "split": splits[scene], "room": rooms[scene]}
