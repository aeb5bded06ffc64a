"""`points_DATA` and `iam_results`. They exist only in a home that has an experiment on points."""

from collections.abc import Mapping

import dagster as dg

from scan2part_assets.experiments import GROUP, table_metadata
from scan2part_assets.resources import ThisRun, plain_failures
from scan2part_assets.results import comparing, sheets_result
from scan2part_core.base.digest import digest_values
from scan2part_training.catalog import find_experiment
from scan2part_training.metrics.scores import Table
from scan2part_training.points.recipes import PointExperiment
from scan2part_training.runs.results import result_sheets

RESULTS = "iam_results"
_DESCRIPTIONS = {
    "points_s3dis": "S3DIS's rooms, from their Annotations/, as Zarr.",
    "points_scannet": "The vertices of ScanNet's listed scans, with their classes and instances, as Zarr.",
    "points_partnet": "PartNet's instance benchmark, for each category that an experiment names, as Zarr.",
    "points_scan2part": "The dataset's voxels as points, with their part instances, as Zarr.",
}

JOB = dg.define_asset_job(
    RESULTS,
    dg.AssetSelection.assets(RESULTS).upstream(depth=3),
    description="Prepare, train and evaluate every experiment on points, and lay out the IAM paper's tables.",
)


def point_assets(experiments: Mapping[str, list[str]]) -> list[dg.AssetsDefinition]:
    """`experiments` has the assets that each experiment of the home is trained on."""
    users = {asset: [name for name in experiments if asset in experiments[name]] for asset in _DESCRIPTIONS}
    names = [name for some in users.values() for name in some]
    return [_points_asset(asset, some) for asset, some in users.items() if some] + [_results_asset(names)] * bool(names)


def _points_asset(asset: str, experiments: list[str]) -> dg.AssetsDefinition:
    deps = ["dataset"] * (asset == "points_scan2part")

    @dg.asset(name=asset, description=_DESCRIPTIONS[asset], deps=deps, group_name=GROUP, kinds={"zarr"})
    def points(context: dg.AssetExecutionContext, this_run: dg.ResourceParam[ThisRun]) -> dg.MaterializeResult:
        from scan2part_core.points.prepare import prepare
        from scan2part_training.points.data import wanted_by

        this_run.release()
        with plain_failures():
            settings = (find_experiment(this_run.home, name) for name in experiments)
            wanted = dict.fromkeys(wanted_by(one) for one in settings if isinstance(one, PointExperiment))
            sets = [prepare(this_run.home, one, this_run.progress) for one in wanted]
        rows: Table = [["set", "rooms or shapes", "simulated", "about"]]
        remarks = []
        for made in sets:
            size = sum(len(entry.items) for entry in made.entries)
            rows.append([made.name, size, made.simulated, " ".join(map(str, made.about.values()))])
            remarks += made.remarks()
        for remark in remarks[:50]:
            context.log.warning(remark)
        metadata = {"sets": table_metadata(rows), "remarks": dg.MetadataValue.json(remarks)}
        version = digest_values([made.name for made in sets])
        return dg.MaterializeResult(data_version=dg.DataVersion(version), metadata=metadata)

    return points


def _results_asset(experiments: list[str]) -> dg.AssetsDefinition:
    @comparing(RESULTS, experiments)
    def results(this_run: dg.ResourceParam[ThisRun]) -> dg.MaterializeResult:
        """The latest test scores of each experiment on points; and, for the preset iam-tables, the paper's tables."""
        with plain_failures():
            return sheets_result(result_sheets(this_run.home, "points"))

    return results
