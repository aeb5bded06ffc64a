"""A team's own class list: part paths are dropped, merged and renamed, in that order, before pruning."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ClassMap:
    """Each rule names a node of PartNet's tree, in any letter case, and covers all below it."""

    drop: Sequence[str] = ()
    merge: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.nodes)

    @property
    def nodes(self) -> list[str]:
        return [*self.drop, *self.merge, *self.rename]

    def apply(self, path: str) -> str | None:
        """The path that a part is known by, or None if it is dropped."""
        steps = self.steps(path)
        return "/".join(name for name, _ in steps) if steps else None

    def apply_to_counts(self, counts: Mapping[str, int]) -> Counter[str]:
        mapped = Counter[str]()
        for path, count in counts.items():
            if known_as := self.apply(path):
                mapped[known_as] += count
        return mapped

    def steps(self, path: str) -> list[tuple[str, int]]:
        """Each name of the new path, with the depth in `path` of the node that it stands for."""
        if _covering(self.drop, path):
            return []
        steps = [(name, depth) for depth, name in enumerate(path.split("/"), 1)]
        if merged := _covering(self.merge, path):
            steps = steps[: _depth(merged[0])]
        if renamed := _covering(self.rename, "/".join(name for name, _ in steps)):
            depth, (*above, last) = _depth(renamed[-1]), self.rename[renamed[-1]].split("/")
            steps[:depth] = [*((name, min(at, depth)) for at, name in enumerate(above, 1)), (last, depth)]
        return steps


def _covering(nodes: Iterable[str], path: str) -> list[str]:
    """Those that `path` lies at or under, the highest first."""
    return sorted((node for node in nodes if f"{path}/".lower().startswith(f"{node}/".lower())), key=len)


def _depth(node: str) -> int:
    return node.count("/") + 1
