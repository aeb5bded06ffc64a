"""Time a training step on each engine. gpu_check.py does this and more on a GPU.

    PYTHONPATH=.:training python benchmarks/training.py [--only steps|minkowski]

It needs only torch, NumPy and Numba. MinkowskiEngine is timed if it imports. On a CPU it counts CPU time.
"""

import argparse
from importlib.util import find_spec

import torch
from training_peers import PlainTorchEngine
from training_rooms import rooms_of
from training_steps import GPU, WIDE_STEM, bare_step_ms

from scan2part_training.engines import open_engine
from scan2part_training.networks.unet import SMALL

VOXELS = 99_000


def compare(peer):
    engine, samples = open_engine(), rooms_of(VOXELS, 5)
    for name, shape in ("small", SMALL), ("Res16UNet34C", WIDE_STEM):
        times = (f"{one.name} {bare_step_ms(one, shape, samples):,.1f} ms" for one in (engine, peer))
        print(f"One step of {name}, {VOXELS:,} voxels: {'; '.join(times)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["steps", "minkowski"])
    only = parser.parse_args().only
    hardware = torch.cuda.get_device_name() if GPU else f"CPU, {torch.get_num_threads()} threads"
    print(f"{hardware}; torch {torch.__version__}")
    if only != "minkowski":
        compare(PlainTorchEngine(torch.device("cuda" if GPU else "cpu")))
    if only != "steps" and find_spec("MinkowskiEngine"):
        compare(open_engine("minkowski"))
