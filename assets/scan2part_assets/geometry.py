"""The heavy assets: alignments, placed parts and voxels."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import dagster as dg
import numpy as np

from scan2part_assets.metadata import chart, of_table, preview
from scan2part_assets.resources import ThisRun, plain_failures
from scan2part_assets.stage import GROUP, Made, stage
from scan2part_core.base.digest import digest_values
from scan2part_core.pictures.charts import histogram
from scan2part_core.stages import align_shape, voxelize_scan
from scan2part_core.stages.build import Build
from scan2part_core.stages.checks import DOUBTFUL_RESIDUAL, REJECTED_RESIDUAL
from scan2part_core.voxels.columns import COLUMNS


@stage(["catalog"], kinds=["numba", "parquet"], revision=align_shape.REVISION)
def shape_alignments(build: Build) -> Made:
    """`shapenet_from_partnet` for each model, with its residual. The preview shows the worst first."""
    table, marks = build.alignments.frame, np.log10([DOUBTFUL_RESIDUAL, REJECTED_RESIDUAL]).tolist()
    metadata = asdict(build.shapes.tally) | {
        "rejected": int((table.residual > REJECTED_RESIDUAL).sum()),
        "methods": table.method.value_counts().to_dict(),
        "residuals": chart(
            build.home,
            build.alignments.record.name,
            lambda: histogram(np.log10(table.residual.clip(1e-9)), "log10 of the residual", "shapes", marks),
        ),
    }
    return Made(build.shapes.key, metadata | of_table(build.alignments, table.sort_values("residual", ascending=False)))


@stage(["catalog", "shape_alignments"], kinds=["parquet"])
def part_transforms(build: Build) -> Made:
    """Every placed part, with its scan, object, model, annotation, path and `scan_from_partnet`."""
    lineage = {
        "scan_from_partnet": [dg.TableColumnDep(dg.AssetKey("shape_alignments"), "shapenet_from_partnet")],
        **{
            name: [dg.TableColumnDep(dg.AssetKey("catalog"), name)]
            for name in ("scene", "object", "anno_id", "model_id")
        },
    }
    return Made(build.placement.key, of_table(build.parts) | {"dagster/column_lineage": dg.TableColumnLineage(lineage)})


def voxels_name(size_cm: int) -> str:
    return f"voxels_{size_cm}cm"


def voxels(sizes_cm: Sequence[int]) -> dg.AssetsDefinition:
    """One asset for each size, in one step, so that a scan is loaded once for all."""
    specs = [
        dg.AssetSpec(
            voxels_name(size_cm),
            description=f"A Zarr store for each scan at {size_cm} cm: signed distance, colour, labels and parts.",
            deps=["scannet", "part_transforms", "voxel_settings"],
            group_name=GROUP,
            kinds={"numba", "zarr"},
            code_version=str(voxelize_scan.REVISION),
        )
        for size_cm in sizes_cm
    ]
    schema = dg.TableSchema([dg.TableColumn(name, *described) for name, described in COLUMNS.items()])

    @dg.multi_asset(name="voxels", specs=specs, can_subset=True)
    def materialize(
        context: dg.AssetExecutionContext, this_run: dg.ResourceParam[ThisRun]
    ) -> Iterator[dg.MaterializeResult]:
        with plain_failures():
            build, table = this_run.build, this_run.build.stores.frame
        for size_cm, spec in zip(sizes_cm, specs, strict=True):
            if spec.key in context.selected_asset_keys:
                stores = table[table.size_cm == size_cm]
                metadata: dict[str, Any] = asdict(build.scans.tally) | {
                    "dagster/row_count": int(stores.rows.sum()),
                    "dagster/column_schema": schema,
                    "dagster/uri": build.store.locate("voxels"),
                    **{name: int(stores[name].sum()) for name in ("observed", "labelled", "bytes")},
                    "frames without a pose": sum(survey.meta["lost_frames"] for survey in build.scans.surveys.values()),
                    "preview": preview(stores),
                }
                version = dg.DataVersion(digest_values(stores.artifact.tolist()))
                yield dg.MaterializeResult(asset_key=spec.key, data_version=version, metadata=metadata)

    return materialize
