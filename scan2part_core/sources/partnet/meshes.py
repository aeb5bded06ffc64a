"""A PartNet shape from its files: each part's mesh, and its place in both trees."""

from collections.abc import Mapping
from functools import partial
from pathlib import PurePath

from scan2part_core.geometry.mesh import concatenate
from scan2part_core.io.files import Pinned, fetch_again
from scan2part_core.sources.partnet.shapes import ORIGINAL_TREE, TREE, is_piece
from scan2part_core.sources.partnet.tree import Part, parse_parts, with_table_base
from scan2part_core.sources.protocols import Annotation, Shape, ShapePart


def read_shape(annotation: Annotation, files: Mapping[str, Pinned]) -> Shape:
    """A part none of whose meshes is there is left out."""
    from scan2part_core.io.obj import parse_obj  # loads Numba, which a build with nothing to do should not pay for

    fix, parse_tree = fetch_again(annotation.model_id), partial(parse_parts, category=annotation.category)
    listed = files[TREE].parse(parse_tree, fix)
    originals = files[ORIGINAL_TREE].parse(parse_tree, fix) if ORIGINAL_TREE in files else []
    original_of_piece = {stem: original for original in originals for stem in original.pieces}
    pieces = {PurePath(name).stem: file.parse(parse_obj, fix) for name, file in files.items() if is_piece(name)}

    def read_part(part: Part, renamed: Part, stems: list[str]) -> ShapePart:
        original = original_of_piece.get(max(stems, key=lambda stem: len(pieces[stem].faces)), part)
        mesh = concatenate([pieces[stem] for stem in stems])
        return ShapePart(renamed.path, renamed.nodes, original.path, original.nodes, mesh)

    parts = [
        read_part(part, renamed, stems)
        for part, renamed in zip(listed, with_table_base(listed), strict=True)
        if (stems := [stem for stem in part.pieces if stem in pieces])
    ]
    absent = [f"{stem}.obj" for part in listed for stem in part.pieces if stem not in pieces]
    return Shape(parts, concatenate(list(pieces.values())), absent, bool(originals))
