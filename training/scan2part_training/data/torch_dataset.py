"""A dataset version as a torch dataset."""

import torch.utils.data

from scan2part_training.data.sample import Sample
from scan2part_training.data.scans import ScanSet


class PartDataset(ScanSet, torch.utils.data.Dataset[Sample]):
    """The scans of one split, each as a `Sample`. Give a `DataLoader` `collate_fn=collate`."""
