"""What the scans' surveys say of each part path and each object."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scan2part_core.base.checks import check
from scan2part_core.stages.part_transforms import Placed
from scan2part_core.stages.stage import Context, stage
from scan2part_core.stages.voxels import VoxelStores
from scan2part_core.store.tables import Table

POOR_FIT = 0.15
NO_FIT = 0.08


@dataclass(frozen=True)
class Occurrences:
    table: Table
    objects: Table

    def voxels_by_path(self) -> dict[str, int]:
        return self.table.frame.groupby("path").voxels.sum().to_dict()


@check(f"The scan shows under {POOR_FIT:.0%} of these objects: they are mostly hidden, or misplaced.")
def objects_fit(occurrences: Occurrences) -> list[str]:
    """The scan shows each placed object."""
    objects = occurrences.objects.frame
    worst = objects[objects.fit < POOR_FIT].sort_values("fit", kind="stable")
    return [f"{row.scene} object {row.object} ({row.fit:.0%})" for row in worst.itertuples()]


@check(
    "Most furniture of these scans stands in empty space, so mesh and annotation are in different frames, or of "
    "different scans. Use ScanNet's own mesh, without axisAlignment, or add the scan to [sources] exclude.",
    blocks=True,
)
def scans_fit(occurrences: Occurrences) -> list[str]:
    """Each scan's mesh and furniture are in one frame."""
    fits = occurrences.objects.frame.groupby("scene").fit.agg(["median", "max", "count"])
    astray = ((fits["median"] < NO_FIT) & (fits["count"] >= 3)) | ((fits["max"] < NO_FIT) & (fits["count"] == 2))
    return list(fits.index[astray])


@stage(revision=2, checks=[objects_fit, scans_fit], kinds=["parquet"])
def occurrences(context: Context, part_transforms: Placed, voxels: VoxelStores) -> Occurrences:
    """How many voxels each part path has in each scan, at 5 cm, and how well each object fits."""
    return Occurrences(
        context.table("occurrences", lambda: _path_rows(part_transforms, voxels)),
        context.table("objects", lambda: _object_rows(part_transforms, voxels)),
    )


def _path_rows(placed: Placed, voxels: VoxelStores) -> Iterator[dict[str, Any]]:
    for scene, survey in voxels.surveys.items():
        counts = Counter[tuple[str, str]]()
        parts = (part for shape in placed.shapes[scene] for part in shape.shape.meta["parts"])
        for part, count in zip(parts, survey.meta["labelled"], strict=True):
            counts[part["path"], part["original_path"]] += count
        for (path, original_path), count in sorted(counts.items()):
            yield {"scene": scene, "path": path, "original_path": original_path, "voxels": count}


def _object_rows(placed: Placed, voxels: VoxelStores) -> Iterator[dict[str, Any]]:
    for scene, survey in voxels.surveys.items():
        owners = [shape.object for shape in placed.shapes[scene] for _ in shape.shape.meta["parts"]]
        totals = defaultdict[int, Counter[str]](Counter)
        for key in "labelled", "voted", "voted_and_seen":
            for owner, count in zip(owners, survey.meta[key], strict=True):
                totals[owner][key] += count
        fits = dict(zip((shape.object for shape in placed.shapes[scene]), survey.meta["fits"], strict=True))
        for one in placed.objects[scene]:
            row = one._asdict() | {"synset": one.placement.synset, "placed_by": one.placement.placed_by, "voxels": 0}
            if one.placement.model_id:
                row["scan_from_shapenet"] = one.placement.scan_from_object.ravel()
            if total := totals.get(one.object):
                row |= {"voxels": total["labelled"], "fit": total["voted_and_seen"] / max(total["voted"], 1)}
            row |= {"instance": one.placement.instance} | fits.get(one.object, {})
            if one.placement.confidence is not None:
                row["confidence"] = one.placement.confidence
            yield row
