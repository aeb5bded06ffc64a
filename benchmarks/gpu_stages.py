"""The stages of gpu_check.py. Each yields its results as it gets them."""

import itertools
import os
import time
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from unittest.mock import patch

import iam_speed
import numpy as np
import torch
from gpu_recipes import new_task, tuned
from training_rooms import FULL_TREE, room, rooms_of
from training_steps import GPU, WIDE_STEM, bare_step_ms, now, spconv_step_ms

from scan2part_core.base.progress import silent
from scan2part_training.batches import collate, load_onto
from scan2part_training.engines import open_engine, probe
from scan2part_training.engines.interface import Grid
from scan2part_training.engines.point_operators import open_operators
from scan2part_training.engines.triton_check import LIMITS, Comparison, Conv, Norm
from scan2part_training.engines.triton_engine import TritonEngine, activation_dtype
from scan2part_training.loop import graphs as graph_steps
from scan2part_training.loop import trainer
from scan2part_training.loop.graph_check import compare_replays
from scan2part_training.networks.pointnet import SHAPES
from scan2part_training.networks.sparseconvnet import SparseConvNet
from scan2part_training.networks.unet import RES16UNET34C, SMALL, UNet, UNetShape
from scan2part_training.voxels import segmentation

DEVICE = torch.device("cuda" if GPU else "cpu")
TINY = UNetShape(16, widths=(16, 16), blocks=(0, 0))
STEP_SHAPE, POINT_SHAPE = (WIDE_STEM, SHAPES["pointnet2"]) if GPU else (TINY, SHAPES["small"])
VOXELS = {5: 99_000, 2: 586_000} if GPU else {5: 200, 2: 300}
STEP_TARGET_MS = {5: 8, 2: 25}
LOOP_TARGET = 1.15
"""As a multiple of the loop's own step."""


def target(is_met):
    return {"passed": bool(is_met)} if GPU else {}


def first_contact():
    """What `auto` finds on this machine."""
    versions = {name: import_module(name).__version__ for name in ("torch", "triton", "numba")}
    yield {"device": torch.cuda.get_device_name() if GPU else "cpu", "cores": os.cpu_count()} | versions
    yield {"engine": (engine := open_engine()).name} | target(engine.name == "triton")
    yield {"point operators": (operators := open_operators("auto", DEVICE)).name} | target(operators.name == "triton")
    for check in segmentation.Segmentation.graph_check, iam_speed.new_task(operators, 2).graph_check:
        failure = probe.failure(check, DEVICE) if GPU else "there is no GPU"
        yield {"check": check.module, "failure": failure} | target(not failure)


def layers_of(network):
    """Each distinct convolution and normalisation."""
    layers = {}

    class Listing(Grid):
        def conv(self, x, weight, kind, level):
            layers[Conv(kind, level, *weight.shape[1:])] = None
            return x.new_zeros(1, weight.shape[2])

        def norm(self, x, bn, level, skip=None, relu=True):
            layers[Norm(level, x.shape[1], skip is not None, relu)] = None
            return x

    network(torch.zeros(1, 4), Listing())
    return list(layers)


def parity(network, size_cm):
    """Every layer shape of a network, with its gradients, in bfloat16 against the torch engine in float32."""
    engine, layers = TritonEngine(DEVICE, activation_dtype(DEVICE)), layers_of(network)
    comparison = Comparison(engine, collate(rooms_of(VOXELS[size_cm], size_cm)).coords, network.depth)
    for layer in layers if GPU else layers[1:3]:
        error = float(np.max(list(comparison.errors(layer).values())))
        yield {"layer": str(layer), "error": error, "passed": error <= LIMITS[engine.dtype]}


def parity_5cm():
    return parity(UNet(4, STEP_SHAPE), 5)


def parity_2cm():
    return parity(UNet(4), 2)


def parity_other_networks():
    for network in [UNet(4, SMALL), SparseConvNet(4)] if GPU else [UNet(4, SMALL)]:
        yield from parity(network, 5)


def default_task(size_cm, batches):
    """The `tuned` preset, with about this many batches in an epoch."""
    recipe, rooms = tuned(size_cm), [room(seed, size_cm) for seed in range(12)] if GPU else rooms_of(2000, size_cm)
    if not GPU:
        recipe = recipe._replace(batching=replace(recipe.batching, batch_voxels=2000, crop_voxels=1000, warp=0))
    task = new_task(recipe, open_engine(), RES16UNET34C if GPU else TINY, FULL_TREE, rooms)
    scans = max(1, batches * recipe.batching.batch_voxels * len(rooms) // sum(map(len, rooms)))
    task.statistics.usable = [index % len(rooms) for index in range(scans)]
    return task


def graphs():
    """Replays against eager steps, for the default recipe and the full point network."""
    if not graph_steps.has_graphs(DEVICE):
        yield {"skipped": "there is no GPU"}
        return
    yield {"task": "voxels"} | compare_replays(default_task(5, batches=6))
    points_task = iam_speed.new_task(open_operators("auto", DEVICE), 16, replace(POINT_SHAPE, dropout=0))
    yield {"task": "points"} | compare_replays(points_task)


def step():
    """The bare step, as the targets define it."""
    for size_cm, voxels in VOXELS.items():
        engine = open_engine("triton" if GPU else "torch")
        ms = bare_step_ms(engine, STEP_SHAPE, rooms_of(voxels, size_cm))
        yield {"engine": engine.name, "voxels": voxels, "ms": ms} | target(ms <= STEP_TARGET_MS[size_cm])


def peers():
    for size_cm, voxels in VOXELS.items():
        samples = rooms_of(voxels, size_cm)
        yield {"engine": "torch", "voxels": voxels, "ms": bare_step_ms(open_engine("torch"), STEP_SHAPE, samples)}
        if GPU and find_spec("spconv"):
            yield {"engine": "spconv", "voxels": voxels, "ms": spconv_step_ms(STEP_SHAPE, samples)}
        if find_spec("MinkowskiEngine"):
            engine = open_engine("minkowski")
            yield {"engine": "minkowski", "voxels": voxels, "ms": bare_step_ms(engine, STEP_SHAPE, samples)}


def loop(size_cm):
    """The default recipe in the real loop; then its own step, on batches that are on the device already."""
    task, schedule, waits = default_task(size_cm, batches=80 if GPU else 3), tuned(size_cm).schedule, []
    learner = graph_steps.make_step(task, schedule.weight_decay, schedule.decoupled_decay)

    def timed_loading(*args):
        started = time.perf_counter()
        for loaded in load_onto(*args):
            waits.append(time.perf_counter() - started)
            yield loaded
            started = time.perf_counter()

    for epoch in range(3):  # the first compiles and records
        waits.clear()
        history, started, replays = trainer.History([{"loss": 0}] * epoch), now(), getattr(learner, "replays", 0)
        with patch.object(segmentation, "load_onto", timed_loading):
            figures, count = trainer._train_epoch(task, learner, schedule, history, silent)
        loop_ms = 1e3 * (now() - started) / count
        yield {
            "epoch": epoch + 1,
            "loss": figures["loss"],
            "ms a batch": loop_ms,
            "loader wait, ms a batch": 1e3 * sum(waits) / count,
            "share of steps replayed": (getattr(learner, "replays", 0) - replays) / count,
            "graphs": len(getattr(learner, "graphs", ())),
        }
    if GPU:
        peaks = {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}
        yield {f"most GiB {name}": peak / 2**30 for name, peak in peaks.items()}

    batches = list(itertools.islice(task.epoch(np.random.default_rng(0))[1], 20))

    def own_step_ms():
        started = now()
        for batch in batches:
            learner(batch, 1e-4)
        return 1e3 * (now() - started) / len(batches)

    step_ms = min(own_step_ms() for _ in range(3))
    yield {"own step, ms": step_ms, "loop over step": loop_ms / step_ms} | target(loop_ms <= LOOP_TARGET * step_ms)
    activity = torch.profiler.ProfilerActivity.CUDA if GPU else torch.profiler.ProfilerActivity.CPU
    with torch.profiler.profile(activities=[activity]) as profile:
        own_step_ms()
    events = profile.key_averages()
    times_us = {event.key: event.self_device_time_total if GPU else event.self_cpu_time_total for event in events}
    top = sorted(times_us, key=times_us.get, reverse=True)[:15]
    yield {"top kernels, ms a step": [[name[:100], round(times_us[name] / 1e3 / len(batches), 3)] for name in top]}


def loop_5cm():
    return loop(5)


def loop_2cm():
    return loop(2)


def points():
    """A step of the point network."""
    for operators, ms in iam_speed.steps_ms(16 if GPU else 1, POINT_SHAPE):
        yield {"operators": operators, "ms": ms}
