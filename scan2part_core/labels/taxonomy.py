"""Classes at each level of detail, as a lookup on part paths such as `Chair/chair_back/back_surface`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.labels.class_map import ClassMap

BENCHMARK_LEVELS = 3
LEVELS = tuple(range(1, BENCHMARK_LEVELS + 1))
"""Those that networks learn and are scored on. A taxonomy may be deeper."""
BACKGROUND = "background"
"""The last class of the `scene` view. It has no instances."""


class Taxonomy:
    """Each level maps nodes of the part tree to class names. A path has the class of its node or ancestor."""

    def __init__(
        self, levels: Sequence[Mapping[str, str]], column: str = "path", class_map: Mapping[str, Any] | None = None
    ) -> None:
        self.column = column  # which path of a part is looked up: `path`, or `original_path` for the paper's classes
        self.class_map = ClassMap(**class_map or {})  # applied to that path first
        self._levels = [dict(level) for level in levels] or [{}]
        self._classes = [sorted(set(level.values())) for level in self._levels]
        self._found: dict[tuple[str, int], tuple[int, int]] = {}

    @property
    def depth(self) -> int:
        """The number of levels. Asking for a deeper one gives the deepest."""
        return len(self._levels)

    def classes(self, level: int) -> list[str]:
        """The class names at a level, from 1, sorted."""
        return list(self._classes[self._at(level)])

    def targets(self, level: int, view: str) -> list[str]:
        """The classes that a network tells apart in a view."""
        return [*self.classes(level), BACKGROUND] if view == "scene" else self.classes(level)

    def label(self, path: str, level: int) -> int:
        """The index in `classes(level)` of a part's class, or -1."""
        return self._find(path, level)[0]

    def node_label(self, node: str, level: int) -> int:
        """Like `label`, for a node of the taxonomy itself: the class map is not applied again."""
        return self._lookup(node, level)[0]

    def class_depth(self, path: str, level: int) -> int:
        """How many steps of a part's path lead to the node that gives it its class; 0 if it has none."""
        return self._find(path, level)[1]

    def parents(self, level: int) -> list[int]:
        """For each class, the index of its class one level up, or -1. A leaf carried down is its own parent.

        Where a preset gives one name to nodes under several parents, the first node's parent is taken.
        """
        nodes = {name: node for node, name in sorted(self._levels[self._at(level)].items(), reverse=True)}
        return [self.node_label(nodes[name], level - 1) if level > 1 else -1 for name in self.classes(level)]

    def to_json(self) -> dict[str, Any]:
        mapped = {"class_map": vars(self.class_map)} if self.class_map else {}
        return {"levels": self._levels, "column": self.column} | mapped

    def _at(self, level: int) -> int:
        if level < 1:
            raise Scan2PartError(f"Levels count from 1, so there is no level {level}.")
        return min(level, self.depth) - 1

    def _find(self, path: str, level: int) -> tuple[int, int]:
        if (path, level) not in self._found:
            steps = self.class_map.steps(path)
            label, depth = self._lookup("/".join(name for name, _ in steps), level)
            self._found[path, level] = label, steps[depth - 1][1] if depth else 0
        return self._found[path, level]

    def _lookup(self, path: str, level: int) -> tuple[int, int]:
        at = self._at(level)
        node = next((node for node in lineage(path) if node in self._levels[at]), None)
        return (self._classes[at].index(self._levels[at][node]), node.count("/") + 1) if node else (-1, 0)


def lineage(path: str) -> Iterator[str]:
    """The path's category, each node on the way, and the path itself."""
    steps = path.split("/")
    return ("/".join(steps[:depth]) for depth in range(1, len(steps) + 1))


def node_counts(counts: Mapping[str, int]) -> Counter[str]:
    """Each node's count with its descendants'."""
    totals = Counter[str]()
    for path, count in counts.items():
        for node in lineage(path):
            totals[node] += int(count)
    return totals


def prune_taxonomy(counts: Mapping[str, int], threshold: int, class_map: ClassMap | None = None) -> Taxonomy:
    """Drop nodes with under `threshold` voxels; then, below level 1, replace a node with one kept child by it."""
    class_map = class_map or ClassMap()
    children = defaultdict[str, list[str]](list)
    for node, count in sorted(node_counts(class_map.apply_to_counts(counts)).items()):
        if count >= threshold:
            children[node.rpartition("/")[0]].append(node)

    def past_only_children(node: str) -> str:
        while len(children[node]) == 1:
            [node] = children[node]
        return node

    levels = [children[""]]
    while any(children[node] for node in levels[-1]):
        levels.append([kept for node in levels[-1] for kept in list(map(past_only_children, children[node])) or [node]])
    return Taxonomy([{node: node for node in level} for level in levels], class_map=vars(class_map))
