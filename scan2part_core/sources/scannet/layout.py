"""Where ScanNet's files lie."""

from pathlib import Path

from scan2part_core.io.files import SourceFile, find_nested

MESH = "_vh_clean_2.ply"
LABELS = "_vh_clean_2.labels.ply"
SEGMENTS = "_vh_clean_2.0.010000.segs.json"
AGGREGATION = ".aggregation.json"
INSTANCE_FILES = SEGMENTS, AGGREGATION
FRAMES = ".sens"

TABLE = "scannetv2-labels.combined.tsv"
LISTS = {"train": "scannetv2_train.txt", "test": "scannetv2_val.txt"}
"""The official validation scans are our test split."""

_SCAN_NESTINGS = ("scans", "", "v2/scans", "scannet/scans", "scans/scans")
_LIST_NESTINGS = ("", "tasks", "v2/tasks", "Tasks/Benchmark", "ScanNet/Tasks/Benchmark", "meta_data")


def usual_path(folder: Path, scene: str, suffix: str) -> Path:
    return folder / _SCAN_NESTINGS[0] / scene / (scene + suffix)


def find(folder: Path, scene: str, suffix: str) -> SourceFile | None:
    return find_nested(folder, _SCAN_NESTINGS, f"{scene}/{scene}{suffix}")


def scan_folders(folder: Path) -> set[str]:
    """The names of the folders that may hold a scan."""
    return {path.name for nesting in _SCAN_NESTINGS for path in (folder / nesting).glob("scene*")}


def find_list(folder: Path, name: str) -> SourceFile | None:
    """One of `LISTS`, or `TABLE`."""
    return find_nested(folder, _LIST_NESTINGS, name)
