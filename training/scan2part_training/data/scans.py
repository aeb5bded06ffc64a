"""One split of a dataset version, as samples."""

import numpy as np

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.labelled import View
from scan2part_core.labels.taxonomy import LEVELS
from scan2part_training.data.grouping import renumber
from scan2part_training.data.sample import Sample, input_features
from scan2part_training.data.tree import Tree


class ScanSet:
    """The scans of one split, each as a `Sample`."""

    def __init__(
        self, dataset: Dataset, split: str = "train", *, size_cm: int = 5, view: View = "objects", colour: bool = False
    ) -> None:
        if split not in ("train", "val", "test"):
            raise Scan2PartError(f"The split must be train, val or test, not {split!r}.")
        if size_cm not in dataset.sizes_cm:
            raise Scan2PartError(
                f"Version {dataset.version} has no voxels of {size_cm} cm. Set size_cm to one of {dataset.sizes_cm}, "
                f"or add {size_cm} to [voxels] sizes_cm and build."
            )
        self.dataset, self.split, self.size_cm, self.view, self.colour = dataset, split, size_cm, view, colour
        self.scenes: list[str] = sorted(dataset.scenes.scene[dataset.scenes.split == split])
        self.tree = Tree.of(dataset.taxonomy, view)
        self.classes = self.tree.classes
        """What each column of `labels` indexes. In the `scene` view the last class is the background."""

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, index: int) -> Sample:
        return self.read(self.scenes[index])

    def read(self, scene: str) -> Sample:
        """Any scan of the version."""
        voxels = self.dataset.voxels(scene, self.size_cm).view(self.view)
        labels = np.column_stack([voxels.targets(level) for level in LEVELS]).astype(np.int16)
        instances = np.column_stack([renumber(voxels.instances(level)) for level in LEVELS])
        return Sample(voxels.coords, input_features(voxels.sdf, voxels.rgb if self.colour else None), labels, instances)
