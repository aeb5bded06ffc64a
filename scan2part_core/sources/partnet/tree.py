"""The parts of a PartNet shape, from its `result_after_merging.json`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError
from scan2part_core.io.text import parse_json


@dataclass(frozen=True)
class Part:
    """A node that owns meshes: a leaf, or an inner node that lists meshes which none of its children has."""

    path: str  # the category, then the names below the root, in lower case
    nodes: tuple[int, ...]  # for each step of the path, a number that tells its node from all others in the shape
    pieces: tuple[str, ...]  # file stems in objs/


def parse_parts(data: bytes, category: str) -> list[Part]:
    """The parts, each node before its children."""
    match parse_json(data):
        case [root] | (dict() as root):
            parts = _walk(root, (), (), count(), category)[0]
        case _:
            raise FormatError("it is not a list of one root node")
    if not parts:
        raise FormatError("none of its nodes lists a mesh")
    return parts


def with_table_base(parts: list[Part]) -> list[Part]:
    """Insert the `table_base` that PartNet's merging leaves out above a desk's `drawer_base`, and no other's."""
    new_node = 1 + max(node for part in parts for node in part.nodes)
    paths = [part.path.split("/") for part in parts]
    bases = {
        part.nodes[at - 1]: part.nodes[at]
        for part, path in zip(parts, paths, strict=True)
        for at in range(1, len(path))
        if path[at] == "table_base"
    }

    def insert(part: Part, path: list[str]) -> Part:
        if path[0] != "Table" or "drawer_base" not in path or "table_base" in path:
            return part
        at = path.index("drawer_base")
        base = bases.get(part.nodes[at - 1], new_node + part.nodes[at - 1])
        nodes = (*part.nodes[:at], base, *part.nodes[at:])
        return Part("/".join([*path[:at], "table_base", *path[at:]]), nodes, part.pieces)

    return list(map(insert, parts, paths))


def _walk(
    node: Any, names: tuple[str, ...], nodes: tuple[int, ...], numbers: Iterator[int], category: str
) -> tuple[list[Part], set[str]]:
    """The parts in a subtree, and all the pieces that it lists."""
    if len(names) >= limits.TREE_DEPTH:
        raise FormatError(f"its tree is deeper than the limit of {limits.TREE_DEPTH}")
    where = f"a node under {'/'.join(names)}" if names else "the root node"
    if not isinstance(node, dict) or not isinstance(name := node.get("name"), str) or not name.strip():
        raise FormatError(f"{where} has no name")
    pieces, children = node.get("objs") or [], node.get("children") or []
    if not isinstance(children, list) or not isinstance(pieces, list) or not all(isinstance(p, str) for p in pieces):
        raise FormatError(f"{where} has `objs` or `children` that are not lists of names and of nodes")
    if not name.isprintable():
        raise FormatError(f"{where} has a name that cannot be printed: {name!r}")

    # A slash in a name would read as a step of the path, so it becomes the division sign that looks like it.
    names = (*names, name.strip().lower().replace("/", "\N{DIVISION SLASH}") if names else category)
    nodes = (*nodes, next(numbers))
    parts, below = list[Part](), set[str]()
    for child in children:
        child_parts, child_pieces = _walk(child, names, nodes, numbers, category)
        parts += child_parts
        below |= child_pieces
    if own := sorted(set(pieces) - below):
        parts.insert(0, Part("/".join(names), nodes, tuple(own)))
    return parts, below.union(pieces)
