"""Predictions in the files of each benchmark, as `scan2part score` reads them."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from scan2part_core.base.output import write_whole
from scan2part_training.data.prediction import Prediction
from scan2part_training.data.sample import Sample
from scan2part_training.points.scoring import NYU40, partnet_instances, scannet_ids
from scan2part_training.protocols.columns import integers_text, mask_text
from scan2part_training.protocols.masks import Masks
from scan2part_training.protocols.scannet import INSTANCE_CLASSES

Files = Iterator[tuple[str, bytes]]


def write(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    for name, data in files:
        write_whole(folder / name, data)


def scannet_prediction(scene: str, prediction: Prediction) -> Files:
    """`semantic/` and `instance/` are each a submission to ScanNet's benchmark."""
    [(level, labels)] = prediction.labels.items()
    yield f"semantic/{scene}.txt", integers_text(NYU40[labels])
    masks, lines = Masks.of_prediction(prediction, level, NYU40), list[str]()
    for members, label, score in zip(masks.members, masks.labels.tolist(), masks.scores.tolist(), strict=True):
        if label in INSTANCE_CLASSES:
            path = f"predicted_masks/{scene}_{len(lines):03}.txt"
            yield f"instance/{path}", mask_text(members, len(labels))
            lines.append(f"{path} {label} {score}\n")
    yield f"instance/{scene}.txt", "".join(lines).encode()


def _scannet(scene: str, truth: Sample, prediction: Prediction) -> Files:
    yield f"truth/semantic/{scene}.txt", integers_text(NYU40[truth.labels[:, 0]])
    yield f"truth/instance/{scene}.txt", integers_text(scannet_ids(truth))
    yield from scannet_prediction(scene, prediction)


def _s3dis(room: str, truth: Sample, prediction: Prediction) -> Files:
    yield f"truth/{room}_gt.txt", integers_text(truth.labels[:, 0], truth.instances[:, 0])
    yield f"{room}_pred.txt", integers_text(*prediction.labels.values(), *prediction.instances.values())


def _partnet(anno_id: str, truth: Sample, prediction: Prediction) -> Files:
    """One file for each shape, with the arrays of both protocols. PartNet's own scorer reads only test-*.h5."""
    [level], (instances, labels) = prediction.labels, partnet_instances(truth)
    predicted_labels, confidence = prediction.instance_table(level)
    yield (
        f"truth/test-{anno_id}.h5",
        _hdf5(
            label_seg=truth.labels[:, 0] + 1,
            gt_mask=instances == np.arange(len(labels))[:, None],
            gt_mask_label=labels,
            gt_mask_valid=np.ones(len(labels), bool),
            gt_mask_other=instances < 0,
        ),
    )
    yield (
        f"test-{anno_id}.h5",
        _hdf5(
            label_seg=prediction.labels[level] + 1,
            mask=prediction.instances[level] == np.arange(len(confidence))[:, None],
            label=predicted_labels,
            valid=np.ones(len(confidence), bool),
            conf=confidence,
        ),
    )


def _hdf5(**arrays: np.ndarray) -> bytes:
    import h5py

    with h5py.File(data := io.BytesIO(), "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array[None], compression="gzip" if array.size else None)
    return data.getvalue()


FILES = {"scannet": _scannet, "s3dis": _s3dis, "partnet": _partnet}
"""For each benchmark, the files of one room or shape: the prediction, and under `truth/` what it is scored against."""
