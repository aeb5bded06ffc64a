"""How each class is spread over the rooms and the splits."""

import pandas as pd

from scan2part_core.labels.split import SPLITS
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS, Taxonomy


def class_spread(scenes: pd.DataFrame, occurrences: pd.DataFrame, taxonomy: Taxonomy) -> pd.DataFrame:
    """For each class of the first three levels, by name: its level, its rooms, and its voxels in each split."""
    seen = occurrences[occurrences.voxels > 0].merge(scenes[["scene", "room", "split"]])
    paths, tables = seen[taxonomy.column], []
    for level in range(1, min(taxonomy.depth, BENCHMARK_LEVELS) + 1):
        classes = taxonomy.classes(level)
        labelled = seen.assign(label=paths.map({path: taxonomy.label(path, level) for path in paths.unique()}))
        table = labelled.pivot_table("voxels", "label", "split", "sum").assign(
            rooms=labelled.groupby("label").room.nunique()
        )
        table = table.reindex(index=range(len(classes)), columns=["rooms", *SPLITS]).fillna(0).astype(int)
        tables.append(table.set_axis(classes).assign(level=level))
    return pd.concat(tables).rename_axis(index="class", columns=None)
