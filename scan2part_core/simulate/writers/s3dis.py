"""A scan as a room of S3DIS's aligned release."""

from collections import Counter
from pathlib import Path

import numpy as np

from scan2part_core.geometry.transforms import apply
from scan2part_core.simulate.capture import Capture
from scan2part_core.sources.s3dis.rooms import RELEASE, SIMULATED

_AREAS = (5, 1, 2, 3, 4, 6)  # the usual test area first, so that two rooms are enough to train and test
_CLASS_OF_NYU40 = {
    **{22: "ceiling", 2: "floor", 1: "wall", 9: "window", 8: "door", 7: "table", 14: "table"},
    **{5: "chair", 6: "sofa", 10: "bookcase", 30: "board"},
}


def write_room(folder: Path, room: int, capture: Capture) -> None:
    name = f"{SIMULATED}_{room + 1}"
    into = folder / "s3dis" / RELEASE / f"Area_{_AREAS[room % len(_AREAS)]}" / name
    (into / "Annotations").mkdir(parents=True)
    rows = np.column_stack([apply(np.linalg.inv(capture.scan_from_room), capture.scan.vertices), capture.scan.rgb])
    numbers, texts = Counter[str](), []
    for item in np.unique(capture.painted_item[capture.painted_item >= 0]):
        kind, own = _CLASS_OF_NYU40.get(capture.room.items[item].nyu40, "clutter"), rows[capture.painted_item == item]
        numbers[kind] += 1
        texts.append(b"%.3f %.3f %.3f %d %d %d\n" * len(own) % tuple(own.ravel().tolist()))
        (into / "Annotations" / f"{kind}_{numbers[kind]}.txt").write_bytes(texts[-1])
    (into / f"{name}.txt").write_bytes(b"".join(texts))
