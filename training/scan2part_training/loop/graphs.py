"""Steps as CUDA graphs, and the way back to eager steps."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from scan2part_core.base.progress import Notify, to_stderr
from scan2part_training.batches import map_tensors
from scan2part_training.engines import probe
from scan2part_training.loop.step import Result, Step, adam
from scan2part_training.loop.task import Inputs, Task


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Inputs
    loss: Tensor


class GraphStep(Step):
    """Records the forward and backward pass for each shape of batch that recurs, and then replays it.

    The graphs share one pool of memory. That is safe in any order of replay, because all that outlasts a step
    (weights, statistics, gradients, the inputs) is outside the pool, and the loss is copied out at once.
    """

    MAX_GRAPHS = 48
    """Each holds a batch. Further shapes run eagerly."""

    def __init__(
        self, task: nn.Module, optimiser: torch.optim.Optimizer, clip_grad: float = 0, notify: Notify = to_stderr
    ) -> None:
        super().__init__(task, optimiser, clip_grad)
        self.graphs, self.replays = dict[Hashable, Recording](), 0
        self._seen, self._max_graphs, self._notify = set[Hashable](), self.MAX_GRAPHS, notify
        self._pool, self._side_stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(priority=-1)

    def feed(self, batches: Iterator[Inputs]) -> Iterator[Inputs]:
        """Each is prepared on a stream of its own, so waiting for its sizes does not wait for the running step."""
        main_stream = torch.cuda.current_stream()
        self._side_stream.wait_stream(main_stream)
        while True:
            with torch.cuda.stream(self._side_stream):
                batch = next(batches, None)
            if batch is None:
                return
            main_stream.wait_stream(self._side_stream)
            for item in batch:
                if isinstance(item, Tensor) and item.is_cuda:
                    item.record_stream(main_stream)
            earlier_steps = main_stream.record_event()
            yield batch
            earlier_steps.synchronize()  # or the host would run ahead, and fill the GPU with batches

    def within_memory(self, work: Callable[[], Result]) -> Result:
        """Graphs about double the memory, so they go first."""
        if self.graphs:
            try:
                return work()
            except torch.OutOfMemoryError:
                pass  # leaving this block frees the tensors of the failed attempt
            self._drop_graphs("the GPU ran out of memory")
        return super().within_memory(work)

    def _add_gradient(self, batch: Inputs) -> Tensor:
        # A recording can compile no kernel, so a shape's first batch runs eagerly. The optimiser's state comes first
        # too, as running out of memory while making it could not be undone.
        shape = tuple(item.shape if isinstance(item, Tensor) else item for item in batch)
        is_new = shape not in self.graphs and len(self.graphs) < self._max_graphs
        if is_new and shape in self._seen and self.optimiser.state and (failure := self._record(shape, batch)):
            self._drop_graphs(failure)
        self._seen.add(shape)
        if shape not in self.graphs:
            return super()._add_gradient(batch)
        for recorded, fresh in zip(self.graphs[shape].inputs, batch, strict=True):
            if isinstance(recorded, Tensor):
                recorded.copy_(fresh)
        self.graphs[shape].graph.replay()
        self.replays += 1
        return self.graphs[shape].loss.clone()

    def _record(self, shape: Hashable, batch: Inputs) -> str:
        """Why it failed, if it did. Nothing is run."""
        try:
            graph, inputs = torch.cuda.CUDAGraph(), map_tensors(Tensor.clone, batch)
            with (
                torch.cuda.stream(torch.cuda.current_stream()),  # a failed capture does not restore it
                torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"),  # loaders pin memory meanwhile
            ):
                self.graphs[shape] = Recording(graph, inputs, super()._add_gradient(inputs))
        except torch.OutOfMemoryError:
            return "the GPU ran out of memory"
        except RuntimeError as error:
            return f"recording one failed ({probe.summarise(error)})"
        return ""

    def _drop_graphs(self, reason: str) -> None:
        self.graphs.clear()
        self._max_graphs = 0
        self._notify(f"Training goes on without CUDA graphs, which is slower: {reason}.")


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def make_step(task: Task, weight_decay: float, decoupled: bool = False, clip_grad: float = 0) -> Step:
    """With graphs, if the task allows them and its check passes on this GPU."""
    optimiser, device = adam(task, weight_decay, decoupled), next(task.parameters()).device
    if task.static_shapes and has_graphs(device):
        if not (failure := task.graph_check and probe.failure(task.graph_check, device)):
            return GraphStep(task, optimiser, clip_grad)
        to_stderr(f"Training without CUDA graphs, which is slower: {failure}")
    return Step(task, optimiser, clip_grad)
