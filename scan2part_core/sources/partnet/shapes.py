"""PartNet v0: its index of annotations, and where an annotation's files lie."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from scan2part_core.base.errors import FormatError, InputError, error_context
from scan2part_core.base.ids import is_id
from scan2part_core.io.archive import Archive, Member, find_archives, search
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import Missing, SourceFile, fetch_again, find_file, find_nested, parse_file
from scan2part_core.io.text import parse_json, parse_lines
from scan2part_core.sources.access import how_to_get
from scan2part_core.sources.protocols import Annotation

INDEX = "all_valid_anno_info.txt"
TREE = "result_after_merging.json"
ORIGINAL_TREE = "result.json"  # before merging; only the paper's classes need it
AS_PUBLISHED = "missing_from_archive.txt"
"""A download leaves this beside a tree that lists meshes which PartNet's archive does not have."""
MEMBERS = re.compile(
    r"(?:^|/)(?P<owner>[0-9]+)/(?P<role>result(?:_after_merging)?\.json|objs/[^./:\0][^/:\0]*\.(?i:obj))\Z"
)
"""In an archive, the owner is the annotation's id."""

_METAS = re.compile(r"(?:^|/)(?P<owner>[0-9]+)/(?P<role>meta\.json)\Z")
_NESTINGS = ("data_v0", "data", "data_v0/data_v0", "", "data_v0_chunk/data_v0", "PartNet-archive/data_v0")
_INDEX_NESTINGS = ("", "stats", "partnet_dataset/stats", "partnet_dataset-master/stats")
_CATEGORIES = {
    name.lower(): name
    for name in (
        *("Bag", "Bed", "Bottle", "Bowl", "Chair", "Clock", "Dishwasher", "Display", "Door", "Earphone", "Faucet"),
        *("Hat", "Keyboard", "Knife", "Lamp", "Laptop", "Microwave", "Mug", "Refrigerator", "Scissors"),
        *("StorageFurniture", "Table", "TrashCan", "Vase"),
    )
}


def find_index(folder: Path) -> SourceFile | None:
    return find_nested(folder.parent if folder.is_file() else folder, _INDEX_NESTINGS, INDEX)


def archives(folder: Path) -> list[Path]:
    return [path for path in find_archives(folder, ("", "PartNet-archive")) if not path.stem.endswith("_h5")]


def read_index(folder: Path, cache: SourceCache) -> list[Annotation]:
    """Every annotation, from the index or, without one, from the shapes' `meta.json` files."""
    if index := find_index(folder):
        return list(map(Annotation._make, cache.parsed("partnet-index", index, parse_index, fetch_again())))
    names = (path for nesting in _NESTINGS for path in sorted((folder / nesting).glob("*/meta.json")))
    loose = list(filter(None, map(find_file, names)))
    zipped = [Archive.open(str(path), find_file, cache) for path in archives(folder)]

    def read_metas() -> list[Annotation]:
        metas: list[SourceFile] = [*loose, *(meta for archive in zipped for meta in zipped_metas(archive))]
        return [parse_file(meta, parse_meta, fetch_again()) for meta in metas]

    stamps = [(meta.name, meta.stamp) for meta in loose], [(archive.name, archive.stamp) for archive in zipped]
    if not (rows := cache.remember("partnet-index", stamps, read_metas)):
        raise how_to_get("partnet", folder, f"it has no {INDEX}, and no shape in it has a meta.json")
    return list(map(Annotation._make, rows))


def nested_folders(folder: Path) -> list[Path]:
    """Where loose shapes may lie."""
    return [folder / nesting for nesting in _NESTINGS if (folder / nesting).is_dir()]


def unlisted(folder: Path, index: Iterable[Annotation]) -> list[Annotation]:
    """The loose shapes that the index lacks, as far as their `meta.json` files tell."""
    listed, found = {annotation.anno_id for annotation in index}, []
    for shapes in nested_folders(folder):
        for name in sorted(set(os.listdir(shapes)) - listed):  # noqa: PTH208 - for speed
            with suppress(InputError):
                found += [parse_file(meta, parse_meta, "")] if (meta := find_file(shapes / name / "meta.json")) else []
    return found


def zipped_metas(archive: Archive) -> list[Member]:
    return [Member(archive, entry) for entries in archive.entries(_METAS).values() for entry in entries.values()]


def choose(annotations: Iterable[Annotation]) -> dict[str, Annotation]:
    """Of a model's several annotations, the one with the lowest number."""
    last_first = sorted(annotations, key=lambda annotation: (len(annotation.anno_id), annotation), reverse=True)
    return {annotation.model_id: annotation for annotation in last_first}


def parse_index(data: bytes) -> list[Annotation]:
    annotations = []
    for number, line in parse_lines(data):
        words = line.split()
        if words[0].lower() == "anno_id":
            continue
        if len(words) < 5 or not words[0].isdecimal():
            raise FormatError(f"line {number} is not `anno_id version category model_id annotator`: {line[:80]!r}")
        annotations.append(_annotation(words[0], words[2], words[3], f"line {number}"))
    if not annotations:
        raise FormatError("it lists no annotation")
    return annotations


def parse_meta(data: bytes) -> Annotation:
    match parse_json(data):
        case {"anno_id": str() | int() as anno_id, "model_cat": str(category), "model_id": str(model_id)}:
            return _annotation(str(anno_id), category, model_id, "it")
    raise FormatError("it needs `anno_id`, `model_cat` and `model_id`")


def _annotation(anno_id: str, category: str, model_id: str, where: str) -> Annotation:
    if not all(map(is_id, (anno_id, category, model_id))):
        raise FormatError(f"{where} has an id or category with characters other than letters, digits, - and _")
    return Annotation(anno_id, _CATEGORIES.get(category.lower(), category), model_id.lower())


def usual_folder(folder: Path, anno_id: str) -> Path:
    return folder / _NESTINGS[0] / anno_id


def find(folder: Path, annotation: Annotation) -> dict[str, SourceFile]:
    """A loose annotation's two trees and every mesh in its `objs/`, each under its file name."""
    fix = fetch_again(annotation.model_id)
    if not (tree := find_nested(folder, _NESTINGS, f"{annotation.anno_id}/{TREE}")):
        cause = f"it is missing, though PartNet lists it for model {annotation.model_id}"
        raise Missing(usual_folder(folder, annotation.anno_id) / TREE, cause, fix)
    with error_context(objs := tree.name.removesuffix(TREE) + "objs", fix):
        names = sorted(name for name in os.listdir(objs) if is_piece(name))  # noqa: PTH208 - for speed
        if not names:
            raise FormatError("it holds no mesh")
    files = {ORIGINAL_TREE: find_file(tree.name.removesuffix(TREE) + ORIGINAL_TREE)}
    files |= {name: find_file(f"{objs}/{name}") for name in names}
    return {TREE: tree} | {role: file for role, file in files.items() if file}


def find_zipped(folder: Path, owners: Collection[str], cache: SourceCache) -> dict[str, dict[str, Member] | InputError]:
    """What `find` gives, for each of these annotation ids that an archive holds."""
    found = search(((path, owners) for path in archives(folder)), MEMBERS, cache)
    return {owner: files if isinstance(files, InputError) else _as_loose(files) for owner, files in found.items()}


def _as_loose(members: dict[str, Member]) -> dict[str, Member] | InputError:
    if fault := incomplete(members):
        return fault
    return {TREE: members[TREE]} | {role.removeprefix("objs/"): member for role, member in members.items()}


def incomplete(members: dict[str, Member]) -> InputError | None:
    """The fault of a zipped annotation that lacks its tree or all its meshes."""
    if TREE in members and any(map(is_piece, members)):
        return None
    cause = "no objs/ with meshes lies beside it" if TREE in members else f"its shape has no {TREE}"
    return InputError(next(iter(members.values())).name, cause, "add its model's id to [sources] exclude")


def is_piece(name: str) -> bool:
    return name.lower().endswith(".obj") and not name.startswith(".")  # macOS leaves ._ files beside the real ones


def is_marked_as_published(tree: SourceFile) -> bool:
    return bool(find_file(tree.name.removesuffix(TREE) + AS_PUBLISHED))
