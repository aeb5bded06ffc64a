"""What a batch of the default recipe costs the CPU: cropping, warping and joining, on one core.

    python -m benchmarks.training_loader SAMPLES [--scans 1000] [--sizes-cm 5 2]

The scan is scene0000_00, with its NYU40 labels at every level. For many scans it is stored that many times, which at
2 cm takes 30 GB of temporary disk space.
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import psutil
from scipy.spatial import KDTree

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.scan import Scan
from scan2part_core.io.ply import parse_ply
from scan2part_core.voxels.voxelize import NO_FURNITURE, voxelize
from scan2part_training.data.cache import SampleCache
from scan2part_training.data.grouping import renumber
from scan2part_training.data.sample import Sample, input_features
from scan2part_training.data.statistics import Statistics
from scan2part_training.data.tree import Tree
from scan2part_training.engines import open_engine
from scan2part_training.networks.unet import SMALL, UNet
from scan2part_training.voxels.recipes import PRESETS, Experiment
from scan2part_training.voxels.segmentation import Batching, Segmentation
from scan2part_training.voxels.segmenter import Method, Segmenter

CLASSES = 41
TREE = Tree({level: list(map(str, range(CLASSES))) for level in "123"}, [(label,) * 3 for label in range(CLASSES)])


def real_scan(samples, size_cm):
    import trimesh

    stem = samples / "rooms/scannet/scans/scene0000_00/scene0000_00_vh_clean_2"
    ply = parse_ply(Path(f"{stem}.ply").read_bytes())
    nyu40 = trimesh.load_mesh(f"{stem}.labels.ply", process=False).metadata["_ply_raw"]["vertex"]["data"]["label"]
    scan = Scan(Mesh(ply.positions(), ply.triangles()), ply.colours(), nyu40.astype(np.uint8))
    voxels = voxelize(scan, NO_FURNITURE, size_cm, 0)
    labels = nyu40[KDTree(scan.mesh.vertices).query((voxels.coords + 0.5) * size_cm / 100)[1]].astype(np.int16) - 1
    labels, instances = (column[:, None].repeat(3, 1) for column in (labels, renumber(labels)))
    return Sample(voxels.coords, input_features(voxels.sdf, voxels.rgb), labels, instances)


def measure(sample, size_cm, scans, cache_gb):
    settings = Experiment(**PRESETS["tuned"], size_cm=size_cm)
    batching = Batching(settings.voxels_per_batch, settings.crop_voxels, settings.augment, settings.warp, settings.mix)
    before = psutil.Process().memory_info().rss
    train = SampleCache(itertools.repeat(sample, scans), cache_gb * 2**30)
    statistics = Statistics([sample], TREE.sizes)
    statistics.usable = list(range(scans))
    model = Segmenter(UNet(4, SMALL), TREE, Method((1, 1, 1)))
    task = Segmentation(model, open_engine("torch", "cpu"), train, statistics, SampleCache([]), batching)
    rng, times = np.random.default_rng(0), []
    crops = settings.voxels_per_batch // settings.crop_voxels
    for _ in range(41):
        started = time.process_time(), time.perf_counter()
        task.load(rng.integers(scans, size=crops).tolist(), rng)
        times.append((time.process_time() - started[0], time.perf_counter() - started[1]))
    cpu_ms, wall_ms = 1e3 * np.mean(times[1:], 0)
    grown_gb = (psutil.Process().memory_info().rss - before) / 2**30
    print(f"| {size_cm} cm | {scans:,} | {cache_gb:g} | {cpu_ms:.1f} | {wall_ms:.1f} | {grown_gb:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--scans", type=int, default=1000)
    parser.add_argument("--sizes-cm", type=int, nargs="+", default=[5, 2])
    options = parser.parse_args()
    print("| voxels | scans | cache_gb | CPU ms a batch | wall ms | memory grew by, GiB |")
    for size_cm in options.sizes_cm:
        sample = real_scan(options.samples, size_cm)
        print(f"({len(sample):,} voxels a scan)")
        for scans, cache_gb in dict.fromkeys([(1, 4), (1, 0), (options.scans, 4)]):
            measure(sample, size_cm, scans, cache_gb)
