"""Time a training step on each engine, time the real loop, and compare what the engines learn.

    PYTHONPATH=.:training python benchmarks/training.py [--only steps|minkowski|loop|accuracy]

It needs only torch, NumPy and Numba, and Triton on a GPU; spconv and MinkowskiEngine are timed if they import.
On a GPU it runs the full sizes and checks the targets; on a CPU it runs smaller ones, and counts CPU time.
"""

import argparse
import dataclasses
import itertools
import statistics
import sys
import time
from importlib.util import find_spec

import numpy as np
import torch
from training_peers import PlainTorchEngine, SpconvUNet
from training_rooms import CLASSES, TREE, room, rooms_of

from scan2part_training.batches import collate
from scan2part_training.data.cache import SampleCache
from scan2part_training.data.statistics import Statistics
from scan2part_training.engines import open_engine
from scan2part_training.engines.rows import arrange
from scan2part_training.loop import Schedule, fit
from scan2part_training.loop.graphs import make_step
from scan2part_training.networks import UNet
from scan2part_training.networks.unet import RES16UNET34C, SMALL
from scan2part_training.voxels.segmentation import Batching, Segmentation
from scan2part_training.voxels.segmenter import Method, Segmenter

GPU = torch.cuda.is_available()
WIDE_STEM = dataclasses.replace(RES16UNET34C, stem_kind="wide")
REQUIRED_MS = {99_000: 8, 586_000: 25}
CASES = (
    [("Res16UNet34C", WIDE_STEM, 5, 99_000), ("Res16UNet34C", WIDE_STEM, 2, 586_000)]
    if GPU
    else [("small", SMALL, 5, 99_000), ("Res16UNet34C", WIDE_STEM, 5, 99_000)]
)


def now():
    if not GPU:
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


def summary(text, met):
    print(f"  {text}: {'met' if met else 'MISSED'}", flush=True)
    return met


def new_task(engine, shape, train, val=(), batching=None, seed=0, backbone=UNet):
    torch.manual_seed(seed)
    model = Segmenter(backbone(4, shape), TREE, Method((0.7, 0.2, 0.1)))
    return Segmentation(
        model, engine, SampleCache(train), Statistics(train, CLASSES), SampleCache(val), batching or Batching(1)
    )


def median_ms(run, batch):
    """Each step drops one more voxel, so that no kernel map could be reused."""
    warm, timed = (5, 20) if GPU else (1, 3)
    times = [now()]
    for index in range(warm + timed):
        run(type(batch)(*(tensor[index:] for tensor in batch)))
        times.append(now())
    return 1e3 * statistics.median(np.diff(times[warm:]))


def bare_step_ms(engine, shape, samples):
    """Sort, kernel maps, forward, loss, backward and Adam, on a batch that is already on the device."""
    task = new_task(engine, shape, samples)
    step, depth = make_step(task, 1e-4), task.model.backbone.depth
    return median_ms(lambda batch: step(arrange(batch, engine, depth)[0], 1e-3), collate(samples).to(engine.device))


def spconv_step_ms(shape, samples):
    """The same layers on spconv, in float16, with one head and a plain cross-entropy."""
    network = SpconvUNet(UNet(4, shape)).cuda()
    adam, scaler = torch.optim.Adam(network.parameters(), 1e-3, fused=True), torch.amp.GradScaler()

    def run(batch):
        with torch.autocast("cuda", torch.float16):
            loss = torch.nn.functional.cross_entropy(network(batch), batch.labels[:, 0])
        scaler.scale(loss).backward()
        scaler.step(adam)
        scaler.update()
        adam.zero_grad()

    return median_ms(run, collate(samples).to("cuda"))


def steps():
    for name, shape, size_cm, voxels in CASES:
        samples = rooms_of(voxels, size_cm)
        engines = {"triton": open_engine("triton")} if GPU else {}
        engines["torch"] = open_engine("torch")
        if not GPU:
            engines["plain torch operators"] = PlainTorchEngine(torch.device("cpu"))
        print(f"One step of {name}, {voxels:,} voxels of {size_cm} cm")
        for label, engine in engines.items():
            ms = bare_step_ms(engine, shape, samples)
            print(f"  {label}: {ms:,.1f} ms", flush=True)
            if label == "triton":
                yield summary(f"at most {REQUIRED_MS[voxels]} ms", ms <= REQUIRED_MS[voxels])
        if GPU:
            print(f"  spconv: {f'{spconv_step_ms(shape, samples):.1f} ms' if find_spec('spconv') else 'not installed'}")


def minkowski():
    """A part of its own, since that library is usually in another environment."""
    for name, shape, size_cm, voxels in CASES if find_spec("MinkowskiEngine") else ():
        samples = rooms_of(voxels, size_cm)
        ours_ms, theirs_ms = (bare_step_ms(open_engine(engine), shape, samples) for engine in ("auto", "minkowski"))
        print(f"One step of {name}, {voxels:,} voxels: {ours_ms:,.1f} ms; minkowski: {theirs_ms:,.1f} ms", flush=True)
    return ()


def epoch_seconds(task, epochs):
    ends = [now()]
    fit(task, Schedule(epochs, 1e-3, 1e-4), progress=lambda _, done, total: done == total and ends.append(now()))
    return np.diff(ends)


def loop():
    """Whole epochs, with joining, pinning, copying, augmentation and batches of changing size."""
    for name, shape, size_cm, voxels in CASES if GPU else CASES[:1]:
        bare = bare_step_ms(open_engine(), shape, rooms_of(voxels, size_cm))
        distinct = [room(seed, size_cm) for seed in range(24)]
        wanted = (100 if GPU else 4) * voxels
        train = list(itertools.islice(itertools.cycle(distinct), 24 * wanted // sum(map(len, distinct))))
        task = new_task(open_engine(), shape, train, batching=Batching(voxels, augment=True))
        seconds = epoch_seconds(task, 7 if GPU else 3)
        ms = 1e3 * statistics.median(seconds[1:]) * voxels / sum(map(len, train))
        print(f"The loop, {name} at {size_cm} cm, for each {voxels:,} voxels")
        print(f"  {ms:,.1f} ms; the bare step {bare:,.1f} ms; the first epoch took {seconds[0]:.1f} s")
        yield summary("within 25% of the bare step", ms <= 1.25 * bare)


def accuracy():
    if not GPU:
        print("What triton and torch learn is compared on a GPU only.")
        return
    train, val, test = ([room(seed, 5) for seed in range(*span)] for span in [(0, 80), (80, 90), (90, 120)])
    miou = {}
    print("Mean mIoU over the levels on held-out rooms, for three seeds")
    for name in "triton", "torch":
        scores = []
        for seed in range(3):
            task = new_task(open_engine(name), RES16UNET34C, train, val, Batching(99_000, augment=True), seed)
            fit(task, Schedule(24, 3e-3, 1e-4, milestones=(14, 20), seed=seed))
            task.val = SampleCache(test)
            scores.append(task.eval().validate()["score"])
        miou[name] = statistics.mean(scores)
        print(f"  {name}: {miou[name]:.3f}, from {np.round(scores, 3)}", flush=True)
    yield summary("within 2 points", abs(miou["triton"] - miou["torch"]) <= 0.02)


if __name__ == "__main__":
    parts = {"steps": steps, "minkowski": minkowski, "loop": loop, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    print(
        torch.cuda.get_device_name() if GPU else f"CPU, {torch.get_num_threads()} threads", "; torch", torch.__version__
    )
    met = [result for name, part in parts.items() if only in (None, name) for result in part()]
    sys.exit(not all(met))
