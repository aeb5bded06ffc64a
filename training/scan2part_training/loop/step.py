"""One optimiser step: eager, or as a CUDA graph."""

from collections.abc import Hashable

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from scan2part_training.loop import parallel
from scan2part_training.loop.task import Inputs, Task


def adam(task: nn.Module, weight_decay: float, decoupled: bool = False) -> torch.optim.Optimizer:
    """Adam with L2 decay, or AdamW. Its rate is a tensor on the device, as a graph would freeze a float."""
    parameters = [parameter for parameter in task.parameters() if parameter.requires_grad]
    rate = torch.zeros((), device=parameters[0].device)
    kind = torch.optim.AdamW if decoupled else torch.optim.Adam
    return kind(parameters, rate, weight_decay=weight_decay, fused=True, capturable=rate.is_cuda)


class Step:
    """`task(batch)` gives the loss."""

    def __init__(self, task: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        self.task, self.optimiser = task, optimiser

    def __call__(self, batch: Inputs, learning_rate: float) -> Tensor:
        """Learn from a batch. The loss stays on the device, so that the host need not wait for it."""
        for group in self.optimiser.param_groups:
            group["lr"].fill_(learning_rate)
        return self._run(batch)

    def _run(self, batch: Inputs) -> Tensor:
        loss = self.task(batch)
        loss.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        return loss.detach()


class GraphStep(Step):
    """Records the step once for each shape of batch, and then replays it.

    The graphs share one pool of memory. That is safe in any order of replay, because all that outlasts a step
    (weights, statistics, the optimiser's state, the inputs) is outside the pool, and the loss is copied out at once.
    """

    MAX_GRAPHS = 48
    """Each holds a batch. Further shapes run eagerly."""

    def __init__(self, task: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        super().__init__(task, optimiser)
        self.pool = torch.cuda.graph_pool_handle()
        self.graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Inputs, Tensor]] = {}

    def _run(self, batch: Inputs) -> Tensor:
        shape = tuple(item.shape if isinstance(item, Tensor) else item for item in batch)
        if shape in self.graphs:
            graph, inputs, loss = self.graphs[shape]
            for recorded, fresh in zip(inputs, batch, strict=True):
                if isinstance(recorded, Tensor):
                    recorded.copy_(fresh)
            graph.replay()
            return loss.clone()
        loss = super()._run(batch)  # recording runs nothing, and cannot compile kernels or make the optimiser's state
        if len(self.graphs) < self.MAX_GRAPHS:
            graph = torch.cuda.CUDAGraph()
            inputs = type(batch)(*(item.clone() if isinstance(item, Tensor) else item for item in batch))
            # In the default mode, a loading thread that pins memory would spoil the recording.
            with torch.cuda.graph(graph, self.pool, capture_error_mode="thread_local"):
                recorded_loss = super()._run(inputs)
            self.graphs[shape] = graph, inputs, recorded_loss
        return loss


def make_step(task: Task, weight_decay: float, decoupled: bool = False) -> Step:
    optimiser = adam(task, weight_decay, decoupled)
    if parallel.processes() > 1:
        return Step(DistributedDataParallel(task), optimiser)
    graphs = task.static_shapes and next(task.parameters()).is_cuda
    return (GraphStep if graphs else Step)(task, optimiser)
