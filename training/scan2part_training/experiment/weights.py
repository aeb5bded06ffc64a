"""Putting a run's weights into a model: its own, or one that is to be fine-tuned."""

from collections.abc import Callable, Mapping

from torch import nn

from scan2part_core.base.errors import InputError, Scan2PartError
from scan2part_training.data.levels import Level
from scan2part_training.experiment.run import Run
from scan2part_training.loop.checkpoint import load_tensors


def load_weights(model: nn.Module, run: Run) -> None:
    try:
        model.load_state_dict(load_tensors(run.weights)[0])
    except RuntimeError as error:
        cause = f"it does not fit today's network: {str(error).splitlines()[-1].strip()[:200]}"
        raise InputError(run.weights, cause, "restore the network's code, or train again") from None


def load_initial_weights(
    model: nn.Module,
    run: Run,
    by_class: Mapping[str, Level],
    optional: tuple[str, ...] = (),
    rename: Callable[[str], str] = str,
) -> None:
    """Start `model` from the run that `init` names, if any. A layer that the parent lacks keeps its random weights.

    `by_class` names the tensors that have a row for each class of a level. Rows are matched by class name.
    Tensors whose names start with one of `optional` are skipped if their shapes differ.
    `rename` gives this model's name for each of the parent's tensors.
    """
    if (parent := run.init) is None:
        return
    state = model.state_dict()
    for their_name, theirs in load_tensors(parent.weights)[0].items():
        name = rename(their_name)
        if name in by_class:
            rows = {label: row for row, label in enumerate(parent.record.classes.get(by_class[name], ()))}
            for row, label in enumerate(run.record.classes[by_class[name]]):
                if label in rows and theirs.shape[1:] == state[name].shape[1:]:
                    state[name][row] = theirs[rows[label]]
        elif name in state and state[name].shape == theirs.shape:
            state[name].copy_(theirs)
        elif name in state and not name.startswith(optional):
            raise Scan2PartError(
                f"{run.name} cannot start from {parent}: {name} is {tuple(state[name].shape)} here, and "
                f"{tuple(theirs.shape)} there. Give both the same inputs, such as `colour`, or remove `init`."
            )
