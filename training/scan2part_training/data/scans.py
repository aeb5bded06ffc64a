"""One split of a dataset version, as samples."""

import numpy as np

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.dataset.version import Dataset
from scan2part_core.labels.labelled import LabelledVertices, LabelledVoxels, View
from scan2part_core.labels.taxonomy import LEVELS
from scan2part_training.data.grouping import renumber
from scan2part_training.data.sample import Sample, input_features
from scan2part_training.data.tree import Tree


class ScanSet:
    """The scans of one split, each as a `Sample`."""

    per_vertex = False

    def __init__(
        self, dataset: Dataset, split: str = "train", *, size_cm: int = 5, view: View = "objects", colour: bool = False
    ) -> None:
        if split not in ("train", "val", "test"):
            raise Scan2PartError(f"The split must be train, val or test, not {split!r}.")
        if size_cm not in dataset.sizes_cm and not self.per_vertex:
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
        return self._sample(self.dataset.voxels(scene, self.size_cm).view(self.view))

    def read_with_clutter(self, scene: str) -> Sample:
        """The same, with clutter as background too."""
        sample = self._sample(voxels := self.dataset.voxels(scene, self.size_cm).view("scene"))
        sample.labels[voxels.clutter] = [len(self.dataset.taxonomy.classes(level)) for level in LEVELS]
        return sample

    def _sample(self, voxels: LabelledVoxels) -> Sample:
        return Sample(voxels.coords, input_features(voxels.sdf, voxels.rgb if self.colour else None), *_targets(voxels))


class VertexSet(ScanSet):
    """The same scans by vertex, for scoring. `size_cm` is that of the predictions, if they are for voxels."""

    per_vertex = True

    def read(self, scene: str) -> Sample:
        return self.sample(self.dataset.vertices(scene))

    def sample(self, vertices: LabelledVertices) -> Sample:
        """Its `coords` are positions in metres, and it has no features."""
        features = np.empty((len(vertices), 0), np.float32)
        return Sample(vertices.positions_m, features, *_targets(vertices)).rows(vertices.rows_in(self.view))


def _targets(scan: LabelledVoxels | LabelledVertices) -> tuple[np.ndarray, np.ndarray]:
    labels = np.column_stack([scan.targets(level) for level in LEVELS]).astype(np.int16)
    return labels, np.column_stack([renumber(scan.instances(level)) for level in LEVELS])
