"""From a home's sources to a stored point set. What is stored already is not made again."""

from dataclasses import dataclass
from typing import Literal

from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.config.settings import SourceSettings
from scan2part_core.dataset.version import open_dataset
from scan2part_core.io.cache import SourceCache
from scan2part_core.labels.labelled import View
from scan2part_core.points import parts
from scan2part_core.points.sets import Order, PointSet, make_set
from scan2part_core.sources.partnet import points as partnet
from scan2part_core.sources.s3dis import rooms as s3dis
from scan2part_core.sources.scannet import instances as scannet
from scan2part_core.store.lock import writing


@dataclass(frozen=True)
class Wanted:
    """Which points."""

    data: Literal["s3dis", "scannet", "partnet", "scan2part"]
    category: str = ""  # of PartNet
    version: str | None = None  # of our own dataset, like the next two
    size_cm: int = 5
    view: View = "objects"


def prepare(home: Home, wanted: Wanted, progress: Progress = silent) -> PointSet:
    """Nothing is ever downloaded here."""
    settings = home.settings()
    store = home.store(settings.store)
    order = _order(home, settings.sources, wanted, SourceCache(home.cache, progress))
    with writing(home.path, store, progress), settings.compute.executor(store, progress) as executor:
        return make_set(order, store, executor)


def _order(home: Home, sources: SourceSettings, wanted: Wanted, cache: SourceCache) -> Order:
    if wanted.data == "scan2part":
        return parts.order(open_dataset(home, wanted.version), wanted.size_cm, wanted.view)
    folder = home.source_folder(sources, wanted.data)
    if wanted.data == "partnet":
        return partnet.order(folder, wanted.category, cache)
    return (s3dis.order if wanted.data == "s3dis" else scannet.order)(folder, sources, cache)
