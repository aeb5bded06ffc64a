"""Timing one training step. On a CPU it counts CPU time."""

import dataclasses
import statistics
import time

import numpy as np
import torch
from gpu_recipes import new_task, paper
from training_peers import SpconvUNet
from training_rooms import TREE

from scan2part_training.batches import collate
from scan2part_training.engines.rows import arrange
from scan2part_training.loop.graphs import make_step
from scan2part_training.networks import UNet
from scan2part_training.networks.unet import RES16UNET34C

GPU = torch.cuda.is_available()
WIDE_STEM = dataclasses.replace(RES16UNET34C, stem_kind="wide")


def now():
    if not GPU:
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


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
    task = new_task(paper(5), engine, shape, TREE, samples)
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
