"""Which of PartNet's shapes make the library that retrieval searches."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from scan2part_core.base.digest import digest_bytes
from scan2part_core.config.settings import Settings
from scan2part_core.io.archive import Archive
from scan2part_core.io.cache import SourceCache
from scan2part_core.io.files import find_file
from scan2part_core.sources.partnet import shapes
from scan2part_core.sources.protocols import Annotation

_TREES = re.compile(rf"(?:^|/)(?P<owner>[0-9]+)/(?P<role>{re.escape(shapes.TREE)})\Z")


def choose(annotations: Iterable[Annotation], settings: Settings) -> list[Annotation]:
    """For each category, up to `library_size` shapes of different models.

    They are the first in an order that looks random and depends on their ids alone, so a larger library holds every
    smaller one, and a download picks the shapes that a build would pick from all of PartNet.
    """
    excluded, by_category = set(settings.sources.exclude), defaultdict[str, list[Annotation]](list)
    for one in sorted(shapes.choose(annotations).values(), key=lambda one: digest_bytes(one.anno_id.encode())):
        if one.model_id not in excluded:
            by_category[one.category].append(one)
    return [one for found in by_category.values() for one in found[: settings.placement.library_size or None]]


def loose_ids(folder: Path) -> set[str]:
    return {name for nested in shapes.nested_folders(folder) for name in os.listdir(nested)}  # noqa: PTH208 - for speed


def zipped_ids(folder: Path, cache: SourceCache) -> set[str]:
    archives = [Archive.open(str(path), find_file, cache) for path in shapes.archives(folder)]
    stamps = [(archive.name, archive.stamp) for archive in archives]
    return set(cache.remember("partnet-zipped", stamps, lambda: [id for one in archives for id in one.entries(_TREES)]))
