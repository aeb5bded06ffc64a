"""Labelling a mesh with a model of voxels: voxelize it as the dataset does, label it tile by tile, and carry back."""

from scipy.spatial import KDTree

from scan2part_core.base.errors import InputError
from scan2part_training.data.inspection import check_content
from scan2part_training.data.prediction import Model, Prediction
from scan2part_training.data.raw_scan import RawScan, as_sample
from scan2part_training.data.tree import Tree
from scan2part_training.voxels.recipes import Experiment
from scan2part_training.voxels.tiles import label_in_tiles, margin_voxels


def check_fits(scan: RawScan, experiment: Experiment) -> None:
    """Refuse a scan that lacks what this model reads."""
    if not len(scan.faces):
        cause = "it has no faces, and this model reads the distance to a surface"
        raise InputError(scan.file, cause, "mesh the points first, or use a model of points")
    check_content(scan, experiment.colour, experiment.view == "objects")


def label_vertices(scan: RawScan, experiment: Experiment, tree: Tree, model: Model) -> Prediction:
    """Each vertex takes the labels of its own voxel. One that no face comes near is background."""
    sample, positions = as_sample(scan, experiment.size_cm, experiment.colour)
    prediction = label_in_tiles(sample, model, margin_voxels(experiment.size_cm))
    rows = KDTree(sample.coords + 0.5).query(positions, distance_upper_bound=1.5)[1]  # one past the last for none
    return prediction.at_vertices(rows, tree.things)
