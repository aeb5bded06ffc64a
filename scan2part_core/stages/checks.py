"""Questions asked of every build. Each takes plain tables, and lists the ids that it finds at fault."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from scan2part_core.base.errors import InputError, some
from scan2part_core.labels.split import SPLITS
from scan2part_core.labels.taxonomy import BENCHMARK_LEVELS, Taxonomy

DOUBTFUL_RESIDUAL = 0.002
REJECTED_RESIDUAL = 0.02
POOR_FIT = 0.15
NO_FIT = 0.08
POOR_COVERAGE = 0.25
UNEVEN_SHARE = 0.10
ROOMS_TO_BALANCE = 10


@dataclass(frozen=True)
class Finding:
    name: str
    problem: str  # what is wrong with the offenders, and what to do
    offenders: list[str]
    blocking: bool = False  # would the data be wrong? Then no version is published

    @property
    def passed(self) -> bool:
        return not self.offenders

    def __str__(self) -> str:
        return f"{self.name}: {self.problem}\n  {some(self.offenders, 8)}"


def sources_complete(faults: Iterable[InputError]) -> Finding:
    problem = "These files are missing, empty or unreadable."
    return Finding("sources_complete", problem, [fault.file for fault in faults], blocking=True)


def exclusions_known(exclude: Iterable[str], known: set[str]) -> Finding:
    problem = "These ids in [sources] exclude name no scan or model of Scan2CAD, so they exclude nothing."
    return Finding("exclusions_known", problem, sorted(set(exclude) - known))


def scannet_labels_present(unlabelled: Iterable[str]) -> Finding:
    problem = (
        "These scans have no _vh_clean_2.labels.ply, so nyu40 is 0: floors and walls within reach of furniture take "
        "its labels, and the scene view has no background. Add the label files."
    )
    return Finding("scannet_labels_present", problem, list(unlabelled))


def index_complete(unlisted: Iterable[str]) -> Finding:
    problem = (
        "These PartNet shapes annotate placed models, but all_valid_anno_info.txt lacks them, so those stay "
        "unlabelled. If that file is cut off, download it again."
    )
    return Finding("index_complete", problem, list(unlisted))


def shapes_match(alignments: pd.DataFrame) -> Finding:
    problem = (
        f"These models differ from their shapes (residual over {DOUBTFUL_RESIDUAL}); an OBJ file "
        f"may be cut off. Those over {REJECTED_RESIDUAL} are rejected, and stay unlabelled."
    )
    worst = alignments[alignments.residual > DOUBTFUL_RESIDUAL].sort_values("residual", ascending=False)
    offenders = [
        f"{row.model_id} (shape {row.anno_id}, {row.residual:.4f}{', rejected' * (row.residual > REJECTED_RESIDUAL)})"
        for row in worst.itertuples()
    ]
    return Finding("shapes_match", problem, offenders)


def objects_fit(objects: pd.DataFrame) -> Finding:
    problem = f"The scan shows under {POOR_FIT:.0%} of these objects: they are mostly hidden, or misplaced."
    worst = objects[objects.fit < POOR_FIT].sort_values("fit", kind="stable")
    return Finding(
        "objects_fit", problem, [f"{row.scene} object {row.object} ({row.fit:.0%})" for row in worst.itertuples()]
    )


def scans_fit(objects: pd.DataFrame) -> Finding:
    problem = (
        "Most furniture of these scans stands in empty space, so mesh and annotation are in different frames, or of "
        "different scans. Use ScanNet's own mesh, without axisAlignment, or add the scan to [sources] exclude."
    )
    fits = objects.groupby("scene").fit.agg(["median", "max", "count"])
    astray = ((fits["median"] < NO_FIT) & (fits["count"] >= 3)) | ((fits["max"] < NO_FIT) & (fits["count"] == 2))
    return Finding("scans_fit", problem, list(fits.index[astray]), blocking=True)


def furniture_labelled(scenes: pd.DataFrame) -> Finding:
    problem = f"Under {POOR_COVERAGE:.0%} of what ScanNet calls furniture has a part in these scans."
    worst = scenes[scenes.coverage < POOR_COVERAGE].sort_values("coverage", kind="stable")
    return Finding("furniture_labelled", problem, [f"{row.scene} ({row.coverage:.0%})" for row in worst.itertuples()])


def classes_kept(taxonomy: Taxonomy, threshold: int) -> Finding:
    problem = "No category has enough voxels, so every label is -1. Lower [taxonomy] threshold."
    return Finding("classes_kept", problem, [] if taxonomy.classes(1) else [f"threshold {threshold}"])


def original_names_present(without: Iterable[str]) -> Finding:
    problem = (
        "The paper's classes use the names in PartNet's result.json, which these annotations lack. "
        "Their merged names stand in, so classes such as Table/desk miss them."
    )
    return Finding("original_names_present", problem, list(without))


def rooms_in_one_set(scenes: pd.DataFrame, *, allowed: bool) -> Finding:
    problem = "These rooms have scans in two sets, so test scores would flatter. " + (
        "The authors' split is like that." if allowed else "Use a list, or keep a version, that holds rooms together."
    )
    sets = scenes.groupby("room").split.nunique()
    return Finding("rooms_in_one_set", problem, list(sets.index[sets > 1]), blocking=not allowed)


def sets_filled(scenes: pd.DataFrame, shares: Sequence[float]) -> Finding:
    problem = "These sets have no scan: there are too few rooms, or [split] test_list names none of them."
    filled = set(scenes.split)
    return Finding(
        "sets_filled",
        problem,
        [name for name, share in zip(SPLITS, shares, strict=True) if share and name not in filled],
    )


def class_spread(scenes: pd.DataFrame, occurrences: pd.DataFrame, taxonomy: Taxonomy) -> pd.DataFrame:
    """For each class of the first three levels, by name: its level, its rooms, and its voxels in each set."""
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


def classes_balanced(spread: pd.DataFrame, test_share: float) -> Finding:
    problem = f"The test set's share of these classes is more than {UNEVEN_SHARE:.0%} off its share of the scans."
    common = spread[(spread.rooms >= ROOMS_TO_BALANCE) & ~spread.index.duplicated()]
    shares = common.test / common[list(SPLITS)].sum(axis=1)
    uneven = shares[(shares - test_share).abs() > UNEVEN_SHARE]
    return Finding("classes_balanced", problem, [f"{name} ({share:.0%})" for name, share in uneven.items()])


def classes_in_every_set(spread: pd.DataFrame, scenes: pd.DataFrame) -> Finding:
    problem = "These classes have no voxel in a set, so they cannot be learnt or scored there."
    absent = spread.loc[~spread.index.duplicated(), [name for name in SPLITS if name in set(scenes.split)]] == 0
    offenders = [f"{name} ({', '.join(row.index[row])})" for name, row in absent.iterrows() if row.any()]
    return Finding("classes_in_every_set", problem, offenders)


def nothing_vanished(vanished: Iterable[str], *, attended: bool) -> Finding:
    problem = "The latest version has these scans, models or files, and the sources no longer give them." + (
        "" if attended else " Restore them, or accept the loss by starting a build yourself."
    )
    return Finding("nothing_vanished", problem, sorted(vanished), blocking=not attended)
