"""A training step and inference of the full point network, beside plain torch operators: python benchmarks/iam_speed.py

It runs from a checkout with only torch, Numba, NumPy and, on a GPU, Triton. On a CPU it reports one core's time.
"""

import argparse
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("", "training"))

import numpy as np
import torch

from scan2part_training.engines.point_operators import Operators, open_operators
from scan2part_training.loop.graphs import GraphStep, make_step
from scan2part_training.loop.step import Step, adam
from scan2part_training.networks.iam import Network
from scan2part_training.networks.pointnet import SHAPES, Shape
from scan2part_training.points.blocks import Blocks
from scan2part_training.points.inference import BlockPredictor
from scan2part_training.points.task import InstanceTask, Room, TrainConfig

GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")
CLASSES, POINTS = 13, 4096


def room(rng: np.random.Generator) -> Room:
    """A floor of 4.5 m by 4.5 m with 30 boxes on it: 64 blocks of about 5,000 points."""
    pieces = [rng.uniform(0, (4.5, 4.5, 0), (50_000, 3))]
    for _ in range(30):
        points = rng.random((2000, 3))
        points[np.arange(2000), rng.integers(3, size=2000)] = rng.integers(2, size=2000)
        pieces.append(points * rng.uniform(0.3, 0.7, 3) + rng.uniform(0, (3.8, 3.8, 0.5)))
    instance = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    rgb = rng.integers(256, size=(len(pieces), 3), dtype=np.uint8)[instance]
    return Room(Blocks(np.vstack(pieces), rgb, 1.0), instance % CLASSES, instance)


def milliseconds(run: Callable[[], object]) -> float:
    """The median. The first calls compile kernels and record graphs."""
    clock, times = time.perf_counter if GPU else time.process_time, []
    for _ in range(23 if GPU else 4):
        start = clock()
        run()
        if GPU:
            torch.cuda.synchronize()
        times.append(clock() - start)
    return 1e3 * float(np.median(times[3 if GPU else 1 :]))


def new_task(operators: Operators, batch: int, shape: Shape = SHAPES["pointnet2"]) -> InstanceTask:
    torch.manual_seed(0)
    network = Network(shape, CLASSES, operators, context=True, geometry=True)
    return InstanceTask(network.to(DEVICE), [room(np.random.default_rng(0))], TrainConfig(4 * shape.centres[0], batch))


def steps_ms(size: int, shape: Shape = SHAPES["pointnet2"]) -> Iterator[tuple[str, float]]:
    """With our operators, and then with plain ones."""
    ours, plain = new_task(open_operators("auto", DEVICE), size, shape), new_task(Operators(), size, shape)
    batch = next(ours.epoch(np.random.default_rng(0))[1])
    steps = {ours.model.operators.name: make_step(ours, 0), "plain operators": Step(plain, adam(plain, 0))}
    if GPU:
        graphed = new_task(Operators(), size, shape)
        steps["plain operators in a CUDA graph"] = GraphStep(graphed, adam(graphed, 0))
    for name, step in steps.items():
        yield name, milliseconds(partial(step, batch, 1e-3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=16 if GPU else 4)
    size, rng = parser.parse_args().batch, np.random.default_rng(0)
    torch.set_num_threads(1)
    print(torch.cuda.get_device_name() if GPU else "one core", f"with torch {torch.__version__}")
    for name, ms in steps_ms(size):
        print(f"A step of {size} blocks of {POINTS:,} points, with {name}: {ms:,.1f} ms", flush=True)

    task = new_task(open_operators("auto", DEVICE), size)
    step, [scene] = make_step(task, 0), task.rooms
    for batch in itertools.islice(task.epoch(rng)[1], 4):
        step(batch, 1e-3)
    for _ in range(100 if GPU else 0):  # clustering takes as long as the embedding is vague
        for batch in task.epoch(rng)[1]:
            step(batch, 1e-3)
    label = BlockPredictor(task.model.eval(), POINTS, size, 0.6, [0] * CLASSES)
    batch_ms = milliseconds(lambda: list(label.outputs(scene.blocks, list(range(size)), rng)))
    print(f"Inference with clustering, {size} blocks at a time: {batch_ms / size:,.2f} ms a block")
    if GPU:
        room_ms = milliseconds(lambda: label(scene.blocks))
        print(f"  with merging, over a room: {room_ms / len(scene.blocks):,.2f} ms a block")


if __name__ == "__main__":
    main()
