"""Labelling a scan with a model of voxels: voxelize it as the dataset does, label it tile by tile, and carry back."""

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
    centres = KDTree(sample.coords + 0.5, balanced_tree=False)
    rows = centres.query(positions, distance_upper_bound=1.5)[1]  # one past the last for none
    return prediction.at_vertices(rows, record.tree.things)
