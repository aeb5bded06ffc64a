"""A model's predictions for one scan of a version, for the viewer."""

from dataclasses import replace

import numpy as np

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.config.home import Home
from scan2part_core.dataset.version import Dataset
from scan2part_core.pictures.layers import Predictions
from scan2part_training.runs.loading import open_model
from scan2part_training.scoring.leakage import scan_rooms
from scan2part_training.voxels.record import TrainedModel


class ViewedModel:
    def __init__(self, home: Home, name: str) -> None:
        self.run = open_model(home, name)
        model = self.run.record
        if not isinstance(model, TrainedModel):
            raise Scan2PartError(f"The viewer shows models of voxels, and {name} is not one. Use `scan2part predict`.")
        self.model, self.version, self.size_cm = model, model.dataset, model.experiment.size_cm

    def predictions(self, dataset: Dataset, scene: str) -> Predictions:
        from scan2part_training.voxels.assembly import load_model

        model, tree = self.model, self.model.tree
        sample = model.scan_set(dataset, "test").read(scene)
        prediction = load_model(self.run)(replace(sample, labels=np.full_like(sample.labels, -1)))
        shown = prediction.at_vertices(np.arange(len(sample)), tree.things)
        caveat = " It was trained on this room." if scan_rooms([scene], dataset)[scene] in model.train_rooms else ""
        return Predictions(
            note=f"Predictions of {self.run}.{caveat}",
            view=model.experiment.view,
            labels=np.column_stack(list(shown.labels.values())),
            instances={int(level): (ids, shown.instance_table(level)[0]) for level, ids in shown.instances.items()},
        )
