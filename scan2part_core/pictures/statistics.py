"""The numbers on the dataset card. They come from a version's tables; no voxel store is opened."""

from dataclasses import dataclass, field

import pandas as pd

from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.split import SPLITS
from scan2part_core.labels.spread import class_spread
from scan2part_core.labels.taxonomy import LEVELS, Taxonomy, lineage, prune_taxonomy
from scan2part_core.stages.catalog import LABELLED

_SWEEP = (100, 300, 900, 1800, 3600, 10_000, 30_000)


@dataclass(frozen=True)
class Node:
    """A class, at the first level that has it."""

    name: str
    label: str  # what the name adds to its parent's
    level: int
    rooms: int
    voxels: dict[str, int]  # by split
    children: list["Node"] = field(default_factory=list)


def classes_by_level(dataset: Dataset) -> dict[str, list[int | None]]:
    """The paper's Table 1. A level holds the nodes at its depth and the leaves above it."""
    paths, taxonomy = list(_path_counts(dataset, dataset.taxonomy.column)), dataset.taxonomy
    inner = {node for path in paths for node in list(lineage(path))[:-1]}
    leaves = [path.split("/") for path in paths if path not in inner]
    levels = range(1, max([taxonomy.depth, *map(len, leaves)]) + 1)
    return {
        "Full taxonomy": [len({tuple(leaf[:level]) for leaf in leaves}) for level in levels],
        "Pruned taxonomy": [len(taxonomy.classes(level)) if level <= taxonomy.depth else None for level in levels],
    }


def categories(dataset: Dataset) -> pd.DataFrame:
    """The paper's Figure 4: for each category, `objects`, their `voxels`, and the `mean` of one; the largest first.

    A category is `classified` unless pruning leaves none of its parts a class.
    """
    labelled = dataset.objects[dataset.objects.status == LABELLED]
    table = labelled.groupby("category").voxels.agg(objects="count", voxels="sum", mean="mean")
    parts = dataset.parts.drop_duplicates(["anno_id", dataset.taxonomy.column])
    kept = [dataset.taxonomy.label(path, 1) >= 0 for path in parts[dataset.taxonomy.column]]
    table["classified"] = table.index.isin(labelled.category[labelled.anno_id.isin(parts.anno_id[kept])])
    return table.sort_values("voxels", ascending=False, kind="stable")


def sweep(dataset: Dataset) -> dict[int, list[tuple[int, float]]]:
    """For some thresholds and each benchmark level: the classes, and the share of labelled voxels that has one."""
    counts = _path_counts(dataset, "path")

    def outcome(taxonomy: Taxonomy, level: int) -> tuple[int, float]:
        kept = sum(count for path, count in counts.items() if taxonomy.label(path, level) >= 0)
        return len(taxonomy.classes(level)), kept / max(sum(counts.values()), 1)

    thresholds = sorted({*_SWEEP, dataset.settings.taxonomy.threshold})
    taxonomies = {threshold: prune_taxonomy(counts, threshold, dataset.taxonomy.class_map) for threshold in thresholds}
    return {threshold: [outcome(taxonomy, level) for level in LEVELS] for threshold, taxonomy in taxonomies.items()}


def splits(dataset: Dataset) -> pd.DataFrame:
    """The scans, rooms, objects, parts and voxels of each split."""
    by_split = dataset.scenes.groupby("split")
    table = by_split.agg(scans=("scene", "count"), rooms=("room", "nunique"))
    return table.join(by_split[["objects", "parts", "voxels"]].sum()).reindex(list(SPLITS), fill_value=0)


def tree(dataset: Dataset) -> list[Node]:
    """The classes of level 1, each with all below it."""
    taxonomy, roots = dataset.taxonomy, list[Node]()
    above: list[Node] = []
    for level, nodes in enumerate(taxonomy.to_json()["levels"], 1):
        spread = class_spread(
            dataset.scenes, dataset.occurrences, Taxonomy([nodes], taxonomy.column, vars(taxonomy.class_map))
        )
        here = []
        for (name, row), number in zip(spread.iterrows(), taxonomy.parents(level), strict=True):
            parent = above[number] if number >= 0 else None
            if parent and parent.name == name:
                here.append(parent)
                continue
            label = name.removeprefix(f"{parent.name}/") if parent else name
            here.append(Node(name, label, level, row.rooms, row[list(SPLITS)].to_dict()))
            (parent.children if parent else roots).append(here[-1])
        above = here
    return roots


def _path_counts(dataset: Dataset, column: str) -> dict[str, int]:
    totals = dataset.occurrences.groupby(column).voxels.sum()
    return totals[totals > 0].to_dict()
