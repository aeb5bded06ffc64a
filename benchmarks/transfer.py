"""How often the transfer gives a furniture voxel exactly the right part, on simulated rooms.

python -m benchmarks.transfer SAMPLES DIR [--tuning]

DIR is a scratch folder; rooms that are already there are used again. The method was tuned on the rooms of `--tuning`,
which have another seed and the real shapes with even ids. The default rooms have those with odd ids.
"""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from scan2part_core.config.home import Home
from scan2part_core.labels.transfer import PlacedModel, Steps, transfer_parts
from scan2part_core.simulate import read_truth, simulate
from scan2part_core.simulate.writers import scan2cad
from scan2part_core.stages.build import Build
from scan2part_core.store.shapes import place_shapes, read_samples
from scan2part_core.voxels.voxelize import NO_FURNITURE, Furniture, voxelize

SIZE_CM, REACH_M = 2, 0.1
NEAREST, FITTED = "nearest", "+ warp"
STEPS = {
    "match": Steps(normals=False, fit=False, backdrop=False, warp=False),
    "+ normals": Steps(fit=False, backdrop=False, warp=False),
    "+ fit": Steps(backdrop=False, warp=False),
    "+ backdrop": Steps(warp=False),
    FITTED: Steps(),
}
DOUBLED_ERRORS = {name: 2 * np.array(getattr(scan2cad, name)) for name in ("_SHIFT_M", "_SCALE_ERROR", "_TURN_ERROR")}


def make_rooms(samples: Path, folder: Path, tuning: bool) -> None:
    shapes = folder / "shapes"
    shutil.unpack_archive(samples / "library/partnet/data_v0.zip", folder / "library")
    for shape in *(folder / "library/data_v0").iterdir(), *(samples / "shapes").iterdir():
        if (int(shape.name) % 2 == 0) == tuning and not (shapes / shape.name).exists():
            shutil.copytree(shape, shapes / shape.name, copy_function=shutil.copyfile)
    options = {"scenes": 36, "seed": 101} if tuning else {"scenes": 48, "seed": 2027}
    simulate(folder / "usual", shapes=shapes, **options)
    with patch.multiple(scan2cad, **DOUBLED_ERRORS):
        simulate(folder / "doubled", shapes=shapes, workers=1, **options)


def true_paths(sources: Path, dataset, voxels) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's true path, that of its nearest vertex; and is it not furniture that PartNet lacks?"""
    truth, scene = read_truth(sources, voxels.scene), voxels.scene
    vertex = KDTree(dataset.vertices(scene).positions_m).query(voxels.centres_m)[1]
    annotated = dataset.parts.object[dataset.parts.scene == scene]
    return truth.path[vertex], np.isin(truth.object[vertex], [-1, *annotated])


def tally(sources: Path, every_step: bool) -> Iterator[dict]:
    """Voxels by annotation, step, true path and given path."""
    (home := Home.at(sources.with_name(f"{sources.name}-home"))).create()
    home.update("sources", root=str(sources))
    home.update("voxels", sizes_cm=[SIZE_CM])
    with Build(home) as build:
        dataset, catalog, placed = build.publish().dataset, build.result("catalog"), build.result("part_transforms")
    for scene, shapes in placed.shapes.items():
        full, built = catalog.scans[scene].ref.read(), dataset.voxels(scene, SIZE_CM).view("scene")
        true, counted = true_paths(sources, dataset, built)
        true_names, true = np.unique(true, return_inverse=True)
        paths = [part.path for part in built.parts] + [""]
        categories = dataset.objects[dataset.objects.scene == scene].set_index("object").category
        models = [
            PlacedModel(read_samples(dataset.store, one.shape), categories[one.object], one.scan_from_partnet)
            for one in shapes
        ]
        given = Furniture(*place_shapes(dataset.store, [(one.shape, one.scan_from_partnet) for one in shapes]))
        scans = {"instances": full, "classes": replace(full, instance=None)}
        scans["geometry"] = replace(full, instance=None, nyu40=0 * full.nyu40)
        for annotation, scan in scans.items():
            for step in [NEAREST, *STEPS] if every_step else [NEAREST, FITTED]:
                labels = None if step == NEAREST else transfer_parts(scan, models, steps=STEPS[step])[1]
                voxels = voxelize(scan, NO_FURNITURE if labels else given, SIZE_CM, REACH_M, labels=labels)
                part = voxels.part[voxels.observed]
                assert (annotation, step) != ("instances", FITTED) or np.array_equal(part, built.part)
                scored = counted & ((part >= 0) | (true_names[true] != ""))
                pairs = Counter(zip(true[scored].tolist(), part[scored].tolist(), strict=True))
                for (name, number), count in pairs.items():
                    row = {"scene": scene, "annotation": annotation, "step": step, "voxels": count}
                    yield row | {"true": true_names[name], "given": paths[number]}


def accuracy(counts: pd.DataFrame, rows: str, columns: str) -> pd.DataFrame:
    """Of the voxels that are furniture or are labelled as furniture, the share with exactly the right path."""
    sums = counts.assign(right=counts.voxels * (counts.true == counts.given)).groupby([rows, columns], sort=False)
    return (sums.right.sum() / sums.voxels.sum()).unstack(sort=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    folder = options.folder.resolve() / ("tuning" if options.tuning else "held-out")
    if not (folder / "doubled").exists():
        make_rooms(options.samples, folder, options.tuning)

    usual = pd.DataFrame(tally(folder / "usual", every_step=True))
    print(f"Simulated rooms, {SIZE_CM} cm. Each step is added to those above it.")
    print(accuracy(usual, "step", "annotation").round(4).to_string())
    by_scan = accuracy(usual[usual.annotation == "instances"], "scene", "step")[FITTED]
    print(f"Over scans, the standard error is {by_scan.sem():.3f}, and the worst has {by_scan.min():.3f}.")
    ends = usual[usual.step.isin([NEAREST, FITTED])]
    ends = ends.assign(category=ends.true.mask(ends.true == "", ends.given).str.split("/").str[0])
    for annotation, counts in ends.groupby("annotation", sort=False):
        table = accuracy(counts, "category", "step").round(3)
        table["voxels"] = counts[counts.step == FITTED].groupby("category").voxels.sum()
        print(
            f"\nBy category, with {annotation}\n{table.sort_values('voxels', ascending=False).to_string()}", flush=True
        )
    doubled = pd.DataFrame(tally(folder / "doubled", every_step=False))
    print(f"\nWith the errors of the poses doubled\n{accuracy(doubled, 'step', 'annotation').round(4).to_string()}")


if __name__ == "__main__":
    main()
