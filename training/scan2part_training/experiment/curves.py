"""A run's curves, for TensorBoard."""

import shutil
from collections.abc import Mapping, Sequence

from scan2part_training.experiment.run import Run

_TAGS = {"loss": "train/loss", "learning_rate": "train/learning_rate", "seconds": "train/seconds", "score": "val/score"}


class CurveWriter:
    """It starts the run's event file anew, so that a resumed run shows each epoch once."""

    def __init__(self, run: Run) -> None:
        from tensorboardX import SummaryWriter

        shutil.rmtree(run.tensorboard, ignore_errors=True)
        self._writer, self._epochs = SummaryWriter(str(run.tensorboard), flush_secs=5), 0

    def write(self, curves: Sequence[Mapping[str, float]]) -> None:
        """The epochs that are not written yet."""
        for figures in curves[self._epochs :]:
            for name in figures.keys() - {"epoch"}:
                tag = _TAGS.get(name, name.replace("val_", "val/", 1))
                self._writer.add_scalar(tag, figures[name], int(figures["epoch"]))
        self._epochs = len(curves)

    def close(self) -> None:
        self._writer.close()
