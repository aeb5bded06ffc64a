"""The rows of each table, in the order of its schema in `store.tables`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

import pandas as pd

from scan2part_core.base.ids import room_of
from scan2part_core.stages.catalog import LABELLED, REJECTED, Catalog
from scan2part_core.stages.sources import Sources
from scan2part_core.stages.stages import Placement, Scans, Shapes


def sources(catalog: Catalog) -> Iterator[tuple]:
    for source, digests in catalog.digests.items():
        for owner, digest in digests.items():
            yield source, owner, digest


def alignments(found: Sources, shapes: Shapes) -> Iterator[tuple]:
    for model_id, shape in shapes.records.items():
        annotation, fit = found.annotations[model_id], shape.meta
        identity = annotation.anno_id, model_id, annotation.category
        yield *identity, fit["shapenet_from_partnet"], fit["residual"], fit["method"], shape.name


def parts(catalog: Catalog, placement: Placement) -> Iterator[tuple]:
    for scene, shapes in placement.scans.items():
        numbered = enumerate((placed, part) for placed in shapes for part in placed.shape.meta["parts"])
        for number, (placed, part) in numbered:
            listed = catalog.objects[scene][placed.object]
            matrix = placed.scan_from_partnet.ravel()
            yield (
                scene,
                number,
                placed.object,
                listed.anno_id,
                listed.model_id,
                part["path"],
                part["original_path"],
                matrix,
            )


def stores(scans: Scans) -> Iterator[tuple]:
    for size_cm, records in scans.stores.items():
        for scene, record in records.items():
            counts = (record.meta[key] for key in ("rows", "observed", "voted", "labelled"))
            yield scene, size_cm, *counts, record.size, record.name, scans.surveys[scene].name


def objects(found: Sources, catalog: Catalog, placement: Placement, scans: Scans) -> Iterator[tuple]:
    for scene, survey in scans.surveys.items():
        owners = [placed.object for placed in placement.scans[scene] for _ in placed.shape.meta["parts"]]
        totals = defaultdict[int, Counter[str]](Counter)
        for key in "labelled", "voted", "voted_and_seen":
            for owner, count in zip(owners, survey.meta[key], strict=True):
                totals[owner][key] += count
        matrices = found.records.items[scene].scan_from_shapenet()
        for listed, matrix in zip(catalog.objects[scene], matrices, strict=True):
            if total := totals.get(listed.object):
                yield *listed, matrix.ravel(), total["labelled"], total["voted_and_seen"] / max(total["voted"], 1)
            else:
                yield *listed._replace(status=listed.status.replace(LABELLED, REJECTED)), matrix.ravel(), 0, None


def occurrences(placement: Placement, scans: Scans) -> Iterator[tuple]:
    for scene, survey in scans.surveys.items():
        counts, listed = Counter[tuple[str, str]](), (placed.shape.meta["parts"] for placed in placement.scans[scene])
        for part, count in zip(chain.from_iterable(listed), survey.meta["labelled"], strict=True):
            counts[part["path"], part["original_path"]] += count
        yield from ((scene, *paths, count) for paths, count in sorted(counts.items()))


def scenes(placement: Placement, scans: Scans, split: pd.Series) -> Iterator[tuple]:
    for scene, survey in scans.surveys.items():
        counts = len(placement.scans[scene]), len(survey.meta["labelled"]), sum(survey.meta["labelled"])
        yield scene, split[scene], room_of(scene), *counts, survey.meta["coverage"]
