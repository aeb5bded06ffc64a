"""Labelling a scan with a model of voxels: voxelize it as the dataset does, label it tile by tile, and carry back."""

import numpy as np
from scipy.spatial import KDTree

from scan2part_core.geometry.scan import Scan
from scan2part_training.data.new_scan import as_sample
from scan2part_training.data.prediction import Model, Prediction
from scan2part_training.voxels.record import TrainedModel
from scan2part_training.voxels.tiles import label_in_tiles, margin_voxels


def label_vertices(record: TrainedModel, model: Model, scan: Scan) -> Prediction:
    """Each vertex takes the labels of its own voxel. One that no face comes near is background."""
    sample, positions = as_sample(scan, record.experiment.size_cm, record.experiment.colour)
    prediction = label_in_tiles(sample, model, margin_voxels(record.experiment.size_cm))
    return prediction.at_vertices(_nearest_voxels(sample.coords, positions), record.tree.things)


def _nearest_voxels(coords: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each position's row in `coords`, or one past the last. The positions in one cell are looked up once."""
    cells = np.floor(positions).astype(np.int64)
    _, firsts, cell_rows = np.unique((cells - cells.min(axis=0)) @ [1 << 42, 1 << 21, 1], True, True)
    return KDTree(coords, balanced_tree=False).query(cells[firsts], distance_upper_bound=1.5)[1][cell_rows]
