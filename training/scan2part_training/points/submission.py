"""A model's answers in the files of each benchmark, as `scan2part score` reads them. No torch is needed."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from scan2part_core.base.output import write_whole
from scan2part_training.points.results import Labelled
from scan2part_training.points.scoring import NYU40, Pair
from scan2part_training.protocols.columns import integers_text, mask_text
from scan2part_training.protocols.scannet import INSTANCE_CLASSES

Files = Iterator[tuple[str, bytes]]


def write(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    for name, data in files:
        write_whole(folder / name, data)


def scannet_answer(scene: str, answer: Labelled) -> Files:
    """`semantic/` and `instance/` are each a submission to ScanNet's benchmark."""
    yield f"semantic/{scene}.txt", integers_text(NYU40[answer.label])
    masks, lines = answer.masks(NYU40), list[str]()
    for members, label, score in zip(masks.members, masks.labels.tolist(), masks.scores.tolist(), strict=True):
        if label in INSTANCE_CLASSES:
            path = f"predicted_masks/{scene}_{len(lines):03}.txt"
            yield f"instance/{path}", mask_text(members, len(answer.label))
            lines.append(f"{path} {label} {score}\n")
    yield f"instance/{scene}.txt", "".join(lines).encode()


def _scannet(scene: str, pair: Pair) -> Files:
    yield f"truth/semantic/{scene}.txt", integers_text(NYU40[pair.label])
    yield f"truth/instance/{scene}.txt", integers_text(pair.scannet_ids())
    yield from scannet_answer(scene, pair.answer)


def _s3dis(room: str, pair: Pair) -> Files:
    yield f"truth/{room}_gt.txt", integers_text(pair.label, pair.instance)
    yield f"{room}_pred.txt", integers_text(pair.answer.label, pair.answer.instance)


def _partnet(anno_id: str, pair: Pair) -> Files:
    """One file for each shape, with the arrays of both protocols."""
    (truth, labels), answer = pair.partnet_truth(), pair.answer
    yield (
        f"truth/{anno_id}.h5",
        _hdf5(
            label_seg=pair.label + 1,
            gt_mask=truth == np.arange(len(labels))[:, None],
            gt_mask_label=labels,
            gt_mask_valid=np.ones(len(labels), bool),
            gt_mask_other=truth < 0,
        ),
    )
    yield (
        f"{anno_id}.h5",
        _hdf5(
            label_seg=answer.label + 1,
            mask=answer.instance == np.arange(len(answer.confidences))[:, None],
            label=answer.instance_labels,
            valid=np.ones(len(answer.confidences), bool),
            conf=answer.confidences,
        ),
    )


def _hdf5(**arrays: np.ndarray) -> bytes:
    import h5py

    with h5py.File(data := io.BytesIO(), "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array[None], compression="gzip" if array.size else None)
    return data.getvalue()


FILES = {"scannet": _scannet, "s3dis": _s3dis, "partnet": _partnet}
"""For each benchmark, the files of one room or shape: the answer, and under `truth/` what it is scored against."""
