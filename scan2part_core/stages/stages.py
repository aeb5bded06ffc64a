"""The heavy stages: each names the artifacts that it needs, and makes those that the store lacks."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputError
from scan2part_core.base.executor import Executor
from scan2part_core.config.settings import VoxelSettings
from scan2part_core.stages import align_shape, voxelize_scan
from scan2part_core.stages.catalog import LABELLED, Catalog
from scan2part_core.stages.checks import REJECTED_RESIDUAL
from scan2part_core.stages.sources import Sources
from scan2part_core.stages.voxelize_scan import PlacedShape, ScanTask
from scan2part_core.store.artifacts import Record, Store


@dataclass(frozen=True)
class Tally:
    """What became of a stage's shapes or scans in this build."""

    built: int
    reused: int
    skipped: int  # an input is missing or bad
    failed: int


@dataclass(frozen=True)
class Shapes:
    records: dict[str, Record]  # by model id
    faults: list[InputError]
    tally: Tally
    key: str


@dataclass(frozen=True)
class Placement:
    scans: dict[str, list[PlacedShape]]  # only scans whose shapes are all sound; rejected shapes are left out
    keys: dict[str, str]
    key: str


@dataclass(frozen=True)
class Scans:
    stores: dict[int, dict[str, Record]]  # by size in cm, then by scan
    surveys: dict[str, Record]
    faults: list[InputError]
    tally: Tally

    def key(self, size_cm: int | None = None) -> str:
        """Stands for the stores of one size, or for the surveys."""
        return digest_values([record.name for record in (self.stores[size_cm] if size_cm else self.surveys).values()])


def align_shapes(sources: Sources, catalog: Catalog, store: Store, executor: Executor) -> Shapes:
    files, names = align_shape.ShapeFiles.of(sources), {}
    for model, shape in files.items():
        key = digest_values(catalog.digests["partnet"][model], catalog.digests["shapenet"][model], align_shape.REVISION)
        names[model] = f"shapes/{shape.annotation.anno_id}-{key}.zarr"
    records = store.whole(names.values())
    tasks = [align_shape.ShapeTask(store, name, files[model]) for model, name in names.items() if name not in records]
    results = executor.map("Aligning shapes", align_shape.align_shape, tasks, batch=32)
    faults = [result for result in results if isinstance(result, InputError)]
    records |= {result.name: result for result in results if isinstance(result, Record)}
    sound = {model: records[name] for model, name in names.items() if name in records}
    tally = Tally(len(tasks) - len(faults), len(names) - len(tasks), len(sources.annotations) - len(names), len(faults))
    return Shapes(sound, faults, tally, digest_values([record.name for record in sound.values()]))


def place_parts(sources: Sources, catalog: Catalog, shapes: Shapes) -> Placement:
    scans, keys = {}, {}
    for scene, objects in catalog.objects.items():
        annotated = [placed for placed in objects if placed.status == LABELLED]
        if any(placed.model_id not in shapes.records for placed in annotated):
            continue
        scan_from_shapenet = sources.records.items[scene].scan_from_shapenet()
        scans[scene] = [
            PlacedShape(placed.object, shape, scan_from_shapenet[placed.object] @ _shapenet_from_partnet(shape))
            for placed in annotated
            if (shape := shapes.records[placed.model_id]).meta["residual"] <= REJECTED_RESIDUAL
        ]
        used = [(placed.object, placed.shape.name) for placed in scans[scene]]
        keys[scene] = digest_values(catalog.digests["scan2cad"][scene], used)
    return Placement(scans, keys, digest_values(keys))


def voxelize_scans(
    sources: Sources, catalog: Catalog, placement: Placement, settings: VoxelSettings, store: Store, executor: Executor
) -> Scans:
    read = [source for source in ("scannet", "frames") if source in sources.names]
    rules = settings.model_dump(exclude={"sizes_cm"})
    keys = {
        scene: digest_values([catalog.digests[source][scene] for source in read], key, rules, voxelize_scan.REVISION)
        for scene, key in placement.keys.items()
        if all(scene in catalog.digests[source] for source in read)
    }
    stores = {
        size: {scene: f"voxels/{scene}-{size}cm-{key}.zarr" for scene, key in keys.items()}
        for size in settings.sizes_cm
    }
    surveys = {scene: f"surveys/{scene}-{key}" for scene, key in keys.items()}
    records = store.whole(name for names in (*stores.values(), surveys) for name in names.values())

    annotations_file, tasks = sources.annotations_file.name, []
    for scene in keys:
        missing = {size: names[scene] for size, names in stores.items() if names[scene] not in records}
        survey = None if surveys[scene] in records else surveys[scene]
        if missing or survey:
            files = {role: file for source in read for role, file in sources.pinned(source).items[scene].items()}
            tasks.append(
                ScanTask(store, scene, files, annotations_file, placement.scans[scene], settings, missing, survey)
            )
    results = executor.map("Voxelizing scans", voxelize_scan.voxelize_scan, tasks, batch=1 if "frames" in read else 8)
    faults = [result for result in results if isinstance(result, InputError)]
    records |= {record.name: record for result in results if isinstance(result, list) for record in result}

    failed = {task.scene for task, result in zip(tasks, results, strict=True) if isinstance(result, InputError)}

    def made(names: dict[str, str]) -> dict[str, Record]:
        return {scene: records[name] for scene, name in names.items() if scene not in failed}

    tally = Tally(len(tasks) - len(faults), len(keys) - len(tasks), len(sources.scenes) - len(keys), len(faults))
    return Scans({size: made(names) for size, names in stores.items()}, made(surveys), faults, tally)


def _shapenet_from_partnet(shape: Record) -> np.ndarray:
    return np.reshape(shape.meta["shapenet_from_partnet"], (4, 4))
