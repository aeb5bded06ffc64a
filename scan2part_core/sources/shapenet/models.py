"""ShapeNetCore v2: where a model's mesh lies."""

import re
from collections.abc import Collection
from pathlib import Path

from scan2part_core.base.errors import InputError
from scan2part_core.io.archive import Member, find_archives, search
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import SourceFile, find_nested

MESH = "models/model_normalized.obj"
MEMBERS = re.compile(rf"(?:^|/)(?P<owner>[^/]+/[^/]+)/(?P<role>{re.escape(MESH)})\Z")
"""In an archive, the owner is `synset/model_id`."""

_NESTINGS = ("", "ShapeNetCore.v2", "ShapeNetCore.v2/ShapeNetCore.v2", "ShapeNetCore", "ShapeNetCore-archive")


def mesh_name(synset: str, model_id: str) -> str:
    return f"{synset}/{model_id}/{MESH}"


def find(folder: Path, synset: str, model_id: str) -> SourceFile | None:
    """A loose mesh. Unpacking a synset's zip into a folder of its own name doubles the synset."""
    return find_nested(folder, (*_NESTINGS, synset), mesh_name(synset, model_id))


def find_zipped(folder: Path, owners: Collection[str], cache: SourceCache) -> dict[str, dict[str, Member] | InputError]:
    """From each synset's own zip, or else from a zip of the whole collection."""
    archives = [
        (path, [owner for owner in owners if not path.stem.isdecimal() or owner.startswith(f"{path.stem}/")])
        for path in find_archives(folder, _NESTINGS)
        if not path.stem.endswith(".v1")
    ]
    return search(archives, MEMBERS, cache)
