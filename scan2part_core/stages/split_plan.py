"""The `[split]` settings, with the file or version that they name looked up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import error_context
from scan2part_core.config.home import Home
from scan2part_core.config.settings import SplitSettings
from scan2part_core.dataset.version import Dataset
from scan2part_core.io.text import parse_scan_list
from scan2part_core.labels.split import balanced_split, listed_split
from scan2part_core.labels.taxonomy import lineage
from scan2part_core.store.artifacts import Store
from scan2part_core.store.versions import Versions

REVISION = 1
"""Raise it whenever the same counts would give another split."""


@dataclass(frozen=True)
class SplitPlan:
    settings: SplitSettings
    test_scans: list[str]
    kept_version: str

    @classmethod
    def of(cls, settings: SplitSettings, home: Home, store: Store) -> "SplitPlan":
        test_scans = []
        if settings.test_list:
            with error_context(
                file := home.resolve(settings.test_list), "name a file of scan ids, one a line, as [split] test_list"
            ):
                test_scans = parse_scan_list(file.read_bytes())
        return cls(settings, test_scans, Versions(store).resolve(settings.keep) if settings.keep else "")

    @property
    def recorded(self) -> dict[str, Any]:
        """The settings as a version holds them: an id for a tag, and a digest for a path."""
        test_list = digest_values(self.test_scans) if self.test_scans else ""
        return self.settings.model_dump() | {"keep": self.kept_version, "test_list": test_list}

    def assign(self, scenes: Sequence[str], occurrences: pd.DataFrame, store: Store) -> pd.Series:
        """Balance the voxels of every node of the unpruned tree, so that no threshold can move a room."""
        by_path = occurrences.pivot_table("voxels", "scene", "path", "sum").reindex(scenes).fillna(0)
        lines = [set(lineage(path)) for path in by_path.columns]
        nodes = sorted(set().union(*lines))
        under = np.reshape([[node in line for node in nodes] for line in lines], (len(lines), len(nodes)))
        counts, settings = pd.DataFrame(by_path.to_numpy(float) @ under, by_path.index, nodes), self.settings
        if self.test_scans:
            return listed_split(counts, self.test_scans, settings.val, settings.seed)
        kept = Dataset(store, self.kept_version).scenes.set_index("scene").split.to_dict() if self.kept_version else {}
        split = balanced_split(counts, settings.test, settings.val, settings.seed, keep=kept)
        split.update(
            pd.Series(kept, dtype=str)
        )  # differs only if that version has a room in two sets, which is checked
        return split
