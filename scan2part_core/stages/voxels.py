"""The heavy stage: each scan's voxel stores, its labelled vertices and its survey."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scan2part_core.base.checks import check
from scan2part_core.base.errors import InputError
from scan2part_core.base.ids import artifact_stem
from scan2part_core.config.settings import VoxelSettings
from scan2part_core.stages.catalog import Catalog
from scan2part_core.stages.fan_out import ItemCounts, fan_out
from scan2part_core.stages.part_transforms import Placed
from scan2part_core.stages.retrieval import Retrieval
from scan2part_core.stages.shape_alignments import Shapes
from scan2part_core.stages.stage import Context, stage
from scan2part_core.stages.voxelize_scan import ScanTask, voxelize_scan
from scan2part_core.store.artifacts import Record
from scan2part_core.store.tables import Table


@dataclass(frozen=True)
class VoxelStores:
    surveys: dict[str, Record]  # by scan: all that later stages ask of it, so that they open no voxel store
    table: Table
    faults: list[InputError]
    counts: ItemCounts


def asset_name(size_cm: int) -> str:
    return f"voxels_{size_cm}cm"


@check("These files are missing, empty or unreadable. The sound scans are built and kept.", blocks=True)
def sources_complete(
    stores: VoxelStores, catalog: Catalog, shape_alignments: Shapes, retrieval: Retrieval
) -> list[InputError]:
    """Every file that the build needs is there, and can be read."""
    return list(dict.fromkeys(catalog.faults + shape_alignments.faults + retrieval.faults + stores.faults))


@stage(
    revision=4,
    checks=[sources_complete],
    kinds=["numba", "zarr"],
    assets=lambda settings: list(map(asset_name, settings.voxels.sizes_cm)),
)
def voxels(context: Context, catalog: Catalog, part_transforms: Placed, voxel_settings: VoxelSettings) -> VoxelStores:
    """A Zarr store for each scan: signed distance, colour, labels and parts. A scan is loaded once for all sizes."""
    rules = voxel_settings.model_dump(exclude={"sizes_cm"}, exclude_defaults=True)
    keys = {
        scene: context.item_key(scan.key, part_transforms.keys[scene], rules)
        for scene, scan in catalog.scans.items()
        if scene in part_transforms.keys
    }
    surveys = {scene: f"surveys/{artifact_stem(scene)}-{key}" for scene, key in keys.items()}
    vertices = {scene: f"vertices/{artifact_stem(scene)}-{key}.zarr" for scene, key in keys.items()}
    stores = {
        scene: {size_cm: f"voxels/{artifact_stem(scene)}-{size_cm}cm-{key}.zarr" for size_cm in voxel_settings.sizes_cm}
        for scene, key in keys.items()
    }

    def plan(scene: str, lacking: set[str]) -> ScanTask:
        sizes = {size_cm: name for size_cm, name in stores[scene].items() if name in lacking}
        others = (name if name in lacking else None for name in (vertices[scene], surveys[scene]))
        scan, shapes = catalog.scans[scene].ref, part_transforms.shapes[scene]
        return ScanTask(context.store, scene, scan, shapes, voxel_settings, sizes, *others)

    wanted = {scene: [surveys[scene], vertices[scene], *stores[scene].values()] for scene in keys}
    batch, skipped = 1 if voxel_settings.geometry == "frames" else 8, len(catalog.scenes) - len(keys)
    made = fan_out(context, "Voxelizing scans", wanted, plan, voxelize_scan, batch=batch, skipped=skipped)

    def rows() -> Iterator[dict[str, Any]]:
        for size_cm in voxel_settings.sizes_cm:
            for scene in made.sound:
                record = made.records[stores[scene][size_cm]]
                names = {"artifact": record.name, "survey": surveys[scene], "vertices": vertices[scene]}
                yield {"scene": scene, "size_cm": size_cm, "bytes": record.size} | record.meta | names

    table = context.table("stores", rows, context.item_key([wanted[scene] for scene in made.sound]))
    return VoxelStores({scene: made.records[surveys[scene]] for scene in made.sound}, table, made.faults, made.counts)
