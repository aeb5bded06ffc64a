"""The scores of experiments on points side by side, and the IAM paper's five tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from scan2part_core.base.errors import Scan2PartError, some
from scan2part_core.labels.benchmark_classes import S3DIS
from scan2part_training.experiment.sheets import Sheet
from scan2part_training.metrics.scores import Table
from scan2part_training.points.recipes import ABLATION, AREAS, PointExperiment, ablation_member
from scan2part_training.points.record import PointScores
from scan2part_training.protocols import s3dis

Percents = Sequence[float | None]

_ABLATION = [(22.0, 45.2), (24.0, 45.5), (27.6, 48.2), (28.9, 48.9), (31.5, 50.4)]
_AREA_5, _SIX_FOLD = (49.9, None, 61.3, 48.5), (54.5, 58.0, 67.2, 51.8)
_S3DIS_LABELS = (86.5, 60.2, 94.0, 94.1, 76.6, 53.4, 33.6, 54.2, 62.7, 70.2, 60.2, 36.6, 53.4, 54.3, 53.5)
_SCANNET_AP25 = {
    **{"mean": 50.4, "bathtub": 63.0, "bed": 60.9, "bookshelf": 0.2, "cabinet": 22.9, "chair": 67.2, "counter": 10.2},
    **{"curtain": 18.6, "desk": 10.5, "door": 15.5, "otherfurniture": 22.7, "picture": 9.5, "refrigerator": 16.5},
    **{"shower curtain": 55.2, "sink": 13.6, "sofa": 34.3},
}
_PARTNET = {
    "Chair": (79.5, 38.6, 31.2),
    "StorageFurniture": (44.2, 37.1, 28.9),
    "Table": (56.1, 33.0, 25.5),
    "Lamp": (36.1, 26.9, 19.4),
    "Vase": (49.9, None, 53.1),
}
_SWITCHES = ("focal", "context", "centroid_loss", "geometry")
_ALWAYS = "Every original point is scored, and the epoch is chosen on rooms or shapes that are held out of training."
_CLASS_FIGURES = "The published figures by class average about 28, not their printed mean, so may be at IoU 0.5."


def overview(scores: Mapping[str, PointScores]) -> Sheet:
    figures = list(dict.fromkeys(figure for one in scores.values() for figure in one.over_defined))
    rows = [
        [name, one.data, _kind(one), one.scans, *map(one.over_defined.get, figures)] for name, one in scores.items()
    ]
    heading = ["experiment", "data", "points", "tested", *figures]
    return Sheet("Experiments on points: means over the classes that have the figure", [heading, *rows], [])


def paper_tables(scores: Mapping[str, PointScores], suite: str) -> list[Sheet]:
    """`scores` is by member of the suite. A table whose data the suite leaves out is left out."""
    return [replace(sheet, title=f"{suite}, {sheet.title}") for sheet in _tables(scores)]


def _tables(scores: Mapping[str, PointScores]) -> Iterator[Sheet]:
    full, folds = scores.get(ablation_member("iam")), [one for area in AREAS if (one := scores.get(f"s3dis_{area}"))]
    if full:
        yield _ablation([scores[ablation_member(preset)] for preset in ABLATION])
    if folds:
        yield from _s3dis(folds)
    if full:
        ours = {"mean": full.means["ap25"]} | full.per_class["ap25"]
        rows = _rows([], list(ours.values()), list(map(_SCANNET_AP25.get, ours)), [full])
        notes = [_CLASS_FIGURES] if len(rows) > 1 else []
        yield _sheet("Table 4: ScanNet, AP25", [["score", *ours], *rows], [full], *notes)
    if shapes := [one for one in scores.values() if one.data == "partnet"]:
        yield _partnet(shapes)


def _ablation(runs: list[PointScores]) -> Sheet:
    table: Table = [[*_SWITCHES, "score", "AP50", "AP25"]]
    for one, printed in zip(runs, _ABLATION, strict=True):
        switches = ["yes" if one.recipe[key] else "no" for key in _SWITCHES]
        table += _rows(switches, [one.means["ap50"], one.means["ap25"]], printed, [one])
    return _sheet("Table 1: ablation on ScanNet", table, runs)


def _s3dis(folds: list[PointScores]) -> Iterator[Sheet]:
    if len({one.dataset for one in folds}) > 1 or [one.recipe["test_area"] for one in folds] != list(AREAS):
        raise Scan2PartError("The six folds of S3DIS must test one area each, of the same points. Run the job again.")
    pooled, figures = s3dis.metrics(np.sum([one.counts for one in folds], axis=0)), ("cov", "wcov", "prec", "rec")
    table = [["test", "score", "mCov", "mWCov", "mPrec", "mRec"]]
    table += _rows(["Area 5"], [folds[4].over_defined[figure] for figure in figures], _AREA_5, folds)
    table += _rows(["6-fold"], list(map(pooled.over_defined, figures)), _SIX_FOLD, folds)
    undefined = None in [*pooled.means.values(), *folds[4].means.values()]
    notes = ["Means leave out a class whose figure is undefined."] if undefined else []
    yield _sheet("Table 2: S3DIS, instances", table, folds, *notes)
    ours = [pooled.means["oacc"], pooled.over_defined("iou"), *pooled.per_class["iou"].values()]
    table = [["score", "oAcc", "mIoU", *S3DIS], *_rows([], ours, _S3DIS_LABELS, folds)]
    yield _sheet("Table 3: S3DIS, labels, 6-fold", table, folds, *notes)


def _partnet(runs: list[PointScores]) -> Sheet:
    table: Table = [["category", "score", "level 1", "level 2", "level 3"]]
    for category in dict.fromkeys(one.recipe["category"] for one in runs):
        own = [one for one in runs if one.recipe["category"] == category]
        by_level = {one.recipe["level"]: one.means["map"] for one in own}
        table += _rows([category], list(map(by_level.get, (1, 2, 3))), _PARTNET.get(category, ()), own)
    return _sheet("Table 5: PartNet, mAP at IoU 0.5", table, runs)


def _rows(start: list[str], ours: Sequence[float | None], printed: Percents, runs: Sequence[PointScores]) -> Table:
    """The published figures stand beside ours only if those are of the whole real dataset."""
    rows: Table = [[*start, "ours", *ours]]
    if printed and all(_kind(one) == "real" for one in runs):
        rows.append([*start, "published", *(percent and percent / 100 for percent in printed)])
    return rows


def _sheet(title: str, table: Table, runs: Sequence[PointScores], *notes: str) -> Sheet:
    departures = [_ALWAYS, *notes]
    for one in runs:
        paper = PointExperiment(data=one.recipe["data"]).recipe
        chosen = (*_SWITCHES, "test_area", "category", "level", "seed")
        changed = (key for key, value in paper.items() if key not in chosen and one.recipe[key] != value)
        departures += [f"{key} is {one.recipe[key]}, not {paper[key]}." for key in changed]
        if one.partial:
            departures.append(f"The points lack {some(one.missing)}.")
    kinds = sorted({_kind(one) for one in runs} - {"real"})
    return Sheet(title + "".join(f" ({kind})" for kind in kinds), table, list(dict.fromkeys(departures)))


def _kind(scores: PointScores) -> str:
    return ", ".join(kind for kind in ("simulated", "partial") if getattr(scores, kind)) or "real"
