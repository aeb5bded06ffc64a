"""A version of our own dataset as points: the centres of a view's voxels, in their order."""

from functools import lru_cache, partial

from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.labelled import View
from scan2part_core.labels.taxonomy import LEVELS
from scan2part_core.points.sets import Order, Unit
from scan2part_core.store.artifacts import Store
from scan2part_core.store.clouds import Parsed


def order(dataset: Dataset, size_cm: int, view: View) -> Order:
    classes = {str(level): dataset.taxonomy.targets(level, view) for level in LEVELS}
    units = [
        Unit(
            f"{scene}-{view}",
            split,
            [dataset.zarr_url(scene, size_cm).rpartition("/")[2], dataset.manifest.taxonomy, dataset.simulated],
            partial(_read, dataset.store, dataset.version, scene, size_cm, view),
        )
        for scene, split in zip(dataset.scenes.scene, dataset.scenes.split, strict=True)
    ]
    return Order(f"scan2part-{view}-{size_cm}cm", classes, units, about={"version": dataset.version})


def _read(store: Store, version: str, scene: str, size_cm: int, view: View) -> Parsed:
    dataset = _open(store.url, version)
    voxels = dataset.voxels(scene, size_cm).view(view)
    levels = {str(level): (voxels.targets(level), voxels.instances(level)) for level in LEVELS}
    return Parsed({scene: len(voxels)}, voxels.centres_m, voxels.rgb, levels, dataset.simulated)


@lru_cache(1)
def _open(url: str, version: str) -> Dataset:
    return Dataset(Store(url), version)
