"""Learning from batches: add up their gradients, then update the weights."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import torch
from torch import Tensor, nn

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.loop import parallel
from scan2part_training.loop.task import Inputs

Result = TypeVar("Result")


def adam(task: nn.Module, weight_decay: float, decoupled: bool = False) -> torch.optim.Optimizer:
    """Adam with L2 decay, or AdamW."""
    parameters = [parameter for parameter in task.parameters() if parameter.requires_grad]
    kind = torch.optim.AdamW if decoupled else torch.optim.Adam
    return kind(parameters, weight_decay=weight_decay, fused=True)


class Step:
    """`task(batch)` gives the loss. `clip_grad` limits the norm of the whole gradient; 0 does not.

    All gradients are views of one tensor, so that processes share them in one call, outside any CUDA graph.
    """

    def __init__(self, task: nn.Module, optimiser: torch.optim.Optimizer, clip_grad: float = 0) -> None:
        self.task, self.optimiser, self.clip_grad = task, optimiser, clip_grad
        self._parameters: list[Tensor] = [one for group in optimiser.param_groups for one in group["params"]]
        sizes = [parameter.numel() for parameter in self._parameters]
        self.gradient, self._batches = self._parameters[0].new_zeros(sum(sizes)), 0
        self._views = []
        for parameter, part in zip(self._parameters, self.gradient.split(sizes), strict=True):
            parameter.grad = part.as_strided(parameter.shape, parameter.stride())
            self._views.append(parameter.grad)
        parallel.copy_from_main(task.state_dict().values())

    def __call__(self, batch: Inputs, learning_rate: float) -> Tensor:
        """Learn from one batch."""
        loss = self.accumulate(batch)
        self.update(learning_rate)
        return loss

    def accumulate(self, batch: Inputs) -> Tensor:
        """Add a batch's gradient. The loss stays on the device, so that the host need not wait for it."""
        loss = self.within_memory(lambda: self._add_gradient(batch))
        self._batches += 1
        return loss

    def update(self, learning_rate: float) -> None:
        """Follow the mean gradient of all processes' batches since the last update."""
        parallel.add_up(self.gradient)
        if (batches := self._batches * parallel.processes()) > 1:
            self.gradient /= batches
        if self.clip_grad:
            self.gradient *= (self.clip_grad / self.gradient.norm()).clamp(max=1)
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate
        self.within_memory(self.optimiser.step)
        self.discard()

    def discard(self) -> None:
        """Forget the batches since the last update."""
        self.gradient.zero_()
        self._batches = 0

    def feed(self, batches: Iterator[Inputs]) -> Iterator[Inputs]:
        """An epoch's batches, prepared in the way that suits this step."""
        return batches

    def within_memory(self, work: Callable[[], Result]) -> Result:
        try:
            return work()
        except torch.OutOfMemoryError:
            raise Scan2PartError(
                "The GPU ran out of memory. Lower batch_voxels (for points, batch), and train again; "
                "gradient_accumulation_steps can make up for the smaller batches."
            ) from None

    def _add_gradient(self, batch: Inputs) -> Tensor:
        """Nothing is added unless all of it is, so this can be tried again."""
        loss = self.task(batch)
        torch._foreach_add_(self._views, torch.autograd.grad(loss, self._parameters, materialize_grads=True))
        return loss.detach()
