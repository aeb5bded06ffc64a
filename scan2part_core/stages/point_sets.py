"""Point sets: a benchmark's clouds, or a version's voxels, stored for the networks that take points."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from typing import Literal

from scan2part_core.base.digest import digest_values
from scan2part_core.base.errors import InputErrors, Scan2PartError
from scan2part_core.base.ids import artifact_stem
from scan2part_core.base.progress import Progress, silent
from scan2part_core.config.home import Home
from scan2part_core.dataset.point_set import CLOUDS, MANIFEST, SETS, Entry, PointSet
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.labelled import View
from scan2part_core.labels.taxonomy import LEVELS
from scan2part_core.sources.base import Sources
from scan2part_core.sources.points import CloudTask, PointSetPlan
from scan2part_core.sources.registry import POINT_SOURCES, open_sources
from scan2part_core.stages.build import Build
from scan2part_core.stages.fan_out import fan_out
from scan2part_core.stages.stage import Context, Stage
from scan2part_core.store.artifacts import Record, Store
from scan2part_core.store.clouds import Parsed, put_clouds
from scan2part_core.store.versions import Versions

REVISION = 2
OWN = "scan2part"
"""The `data` of a version's own voxels."""


@dataclass(frozen=True)
class DatasetSpec:
    """Which points."""

    data: Literal["s3dis", "scannet", "partnet", "scan2part"]
    category: str = ""  # of PartNet
    version: str | None = None  # of our own dataset, like the next two
    size_cm: int = 5
    view: View = "objects"


def prepare(home: Home, spec: DatasetSpec, progress: Progress = silent) -> PointSet:
    """Store what is not stored yet. Nothing is ever downloaded here."""
    points = point_stage(spec.data, lambda: [spec])
    with Build(home, progress=progress, more_stages=[points]) as build:
        return build.result(points)[spec]


def current_id(home: Home, spec: DatasetSpec) -> str:
    """The id of the version, or of the benchmark's point set, that `prepare` would use now. Nothing is parsed."""
    store = home.store()
    if spec.data == OWN:
        return Versions(store).resolve(spec.version)
    return _key(_plan(open_sources(home, home.settings()), store, spec))


def point_stage(data: str, specs: Callable[[], Sequence[DatasetSpec]]) -> Stage[dict[DatasetSpec, PointSet]]:
    """The stage `points_DATA`. `specs` tells which sets of that data the experiments need now."""

    def compute(context: Context) -> dict[DatasetSpec, PointSet]:
        return {spec: _make(context, _plan(context.sources, context.store, spec)) for spec in specs()}

    def probe(sources: Sources, store: Store) -> list[str]:
        return [_key(_plan(sources, store, spec)) for spec in specs()]

    return Stage(
        f"points_{data}",
        "The dataset's voxels as points, with their part instances."
        if data == OWN
        else POINT_SOURCES[data].description,
        compute,
        inputs=() if data == OWN else ("source_settings",),
        revision=REVISION,
        kinds=["zarr"],
        key=lambda sets: digest_values([points.name for points in sets.values()]),
        probe=probe,
        reads_published=("dataset",) if data == OWN else (),
    )


def _plan(sources: Sources, store: Store, spec: DatasetSpec) -> PointSetPlan:
    if spec.data != OWN:
        return POINT_SOURCES[spec.data].plan(
            sources.folder(spec.data), sources.settings.sources, spec.category, sources.cache
        )
    dataset = Dataset(store, Versions(store).resolve(spec.version))
    tasks = [
        CloudTask(
            f"{artifact_stem(scene)}-{spec.view}",
            split,
            [dataset.zarr_url(scene, spec.size_cm).rpartition("/")[2], dataset.manifest.taxonomy, dataset.simulated],
            partial(_read_voxels, store.url, dataset.version, scene, spec),
        )
        for scene, split in zip(dataset.scenes.scene, dataset.scenes.split, strict=True)
    ]
    classes = {str(level): dataset.taxonomy.targets(level, spec.view) for level in LEVELS}
    return PointSetPlan(f"{OWN}-{spec.view}-{spec.size_cm}cm", classes, tasks, about={"version": dataset.version})


def _clouds(plan: PointSetPlan) -> dict[str, CloudTask]:
    """By the name of the artifact that each makes."""
    return {
        f"{CLOUDS}/{task.name}-{digest_values(REVISION, task.reads, plan.classes)}.zarr": task for task in plan.tasks
    }


def _key(plan: PointSetPlan) -> str:
    return digest_values([(name, task.group) for name, task in _clouds(plan).items()], plan.missing, plan.about)


def _make(context: Context, plan: PointSetPlan) -> PointSet:
    """A bad file stops no other, but no set is made until it is fixed."""
    if not plan.tasks and not plan.faults:
        raise Scan2PartError(f"[sources] scenes and exclude leave nothing of {plan.name}. Change those keys.")
    store, tasks = context.store, _clouds(plan)
    wanted = {name: [name] for name in tasks}
    made = fan_out(context, f"Preparing {plan.name}", wanted, lambda name, _: (store, name, tasks[name].parse), _store)
    if faults := [*plan.faults, *made.faults]:
        raise InputErrors(faults)

    metas = {name: made.records[name].meta for name in tasks}
    entries = [
        Entry(name, tasks[name].group, [item for item, _ in meta["sizes"]], meta["counts"])
        for name, meta in metas.items()
    ]
    simulated = any(meta["simulated"] for meta in metas.values())
    notes = [note for meta in metas.values() for note in meta["notes"]]
    points = PointSet(
        f"{SETS}/{plan.name}-{_key(plan)}", plan.classes, entries, simulated, plan.missing, notes, plan.about
    )
    if not store.whole([points.name]):
        store.put(points.name, {MANIFEST: json.dumps(asdict(points)).encode()}, {"made": time.time()} | plan.about)
    return points


def _store(task: tuple[Store, str, Callable[[], Parsed]]) -> list[Record]:
    store, name, parse = task
    return [put_clouds(store, name, parse())]


def _read_voxels(url: str, version: str, scene: str, spec: DatasetSpec) -> Parsed:
    dataset = _open(url, version)
    voxels = dataset.voxels(scene, spec.size_cm).view(spec.view)
    levels = {str(level): (voxels.targets(level), voxels.instances(level)) for level in LEVELS}
    return Parsed({scene: len(voxels)}, voxels.centres_m, voxels.rgb, levels, dataset.simulated)


@lru_cache(1)
def _open(url: str, version: str) -> Dataset:
    return Dataset(Store(url), version)
