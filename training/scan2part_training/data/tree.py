"""The classes of the benchmark's three levels, and which of them belong together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scan2part_core.labels.labelled import View
from scan2part_core.labels.taxonomy import BACKGROUND, LEVELS, Taxonomy
from scan2part_training.data.levels import Level, by_level


@dataclass(frozen=True)
class Tree:
    classes: dict[str, list[str]]
    """The names at each level, "1" to "3". A background class comes last."""
    branches: list[tuple[int, ...]]
    """Each path from the root to a leaf, as a class for each level; -1 where it has none."""

    @classmethod
    def of(cls, taxonomy: Taxonomy, view: View) -> "Tree":
        nodes = {node for level in taxonomy.to_json()["levels"][: len(LEVELS)] for node in level}
        paths = {tuple(taxonomy.node_label(node, level) for level in LEVELS) for node in nodes}
        stubs = {
            path[:depth] + (-1,) * (len(path) - depth)
            for path in paths
            for depth in LEVELS[:-1]
            if max(path[depth:]) >= 0
        }
        branches = sorted(path for path in paths - stubs if path[0] >= 0)
        classes = {str(level): taxonomy.targets(level, view) for level in LEVELS}
        if view == "scene":
            branches.append(tuple(len(names) - 1 for names in classes.values()))
        return cls(classes, branches)

    @property
    def sizes(self) -> list[int]:
        return [len(names) for names in self.classes.values()]

    @property
    def things(self) -> dict[Level, list[str]]:
        """The classes of each level that have instances: all but the background."""
        return {level: names[:-1] if BACKGROUND in names[-1:] else names for level, names in self.classes.items()}

    def links(self, upper: Level, lower: Level) -> np.ndarray:
        """bool (classes of `upper`, classes of `lower`): which share a branch."""
        linked = np.zeros((len(self.classes[upper]), len(self.classes[lower])), bool)
        for branch in map(by_level, self.branches):
            if min(branch[upper], branch[lower]) >= 0:
                linked[branch[upper], branch[lower]] = True
        return linked

    def agree(self, labels: np.ndarray) -> np.ndarray:
        """bool (N,): whose labels (N, levels) lie on one branch. Where a branch has no class, any label does."""
        return self._on_a_branch[tuple(labels.T)]

    @cached_property
    def _on_a_branch(self) -> np.ndarray:
        table = np.zeros([size + 1 for size in self.sizes], bool)
        for branch in self.branches:
            table[tuple(slice(None) if label < 0 else label for label in branch)] = True
        return table
