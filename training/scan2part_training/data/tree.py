"""The classes of the benchmark's three levels, and which of them belong together. No torch is needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scan2part_core.labels.labelled import View
from scan2part_core.labels.taxonomy import BACKGROUND, LEVELS, Taxonomy


@dataclass(frozen=True)
class Tree:
    classes: dict[str, list[str]]
    """The names at each level, "1" to "3". A background class comes last."""
    branches: list[tuple[int, ...]]
    """Each way from the root to a leaf, as a class for each level; -1 where it has none."""

    @classmethod
    def of(cls, taxonomy: Taxonomy, view: View) -> "Tree":
        nodes = {node for level in taxonomy.to_json()["levels"][: len(LEVELS)] for node in level}
        ways = {tuple(taxonomy.label(node, level) for level in LEVELS) for node in nodes}
        stubs = {
            way[:depth] + (-1,) * (len(way) - depth) for way in ways for depth in LEVELS[:-1] if max(way[depth:]) >= 0
        }
        branches = sorted(way for way in ways - stubs if way[0] >= 0)
        classes = {str(level): taxonomy.targets(level, view) for level in LEVELS}
        return cls(classes, branches + [tuple(len(names) - 1 for names in classes.values())] * (view == "scene"))

    @property
    def sizes(self) -> list[int]:
        return [len(names) for names in self.classes.values()]

    @property
    def things(self) -> list[int]:
        """How many classes of each level have instances: all but the background."""
        return [len(names) - (BACKGROUND in names[-1:]) for names in self.classes.values()]

    def links(self, upper: int, lower: int) -> np.ndarray:
        """bool (classes of `upper`, classes of `lower`): which share a branch. These levels count from 0."""
        linked = np.zeros((self.sizes[upper], self.sizes[lower]), bool)
        for branch in self.branches:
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
