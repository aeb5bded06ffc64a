"""The simulator's speed and likeness to a real scan, and how well each labelling rule recovers its truth.

python -m benchmarks.simulator [--scenes 24] [--seed 0] [--picture docs/images/simulated-room.png]

The real room is compared too if SCAN2PART_SAMPLES names the folder of samples.
"""

import argparse
import os
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
import trimesh
from matplotlib.image import imsave
from scipy.ndimage import binary_dilation
from scipy.spatial import KDTree

from scan2part_core import balanced_split, prune_taxonomy
from scan2part_core.geometry.alignment.fit import align
from scan2part_core.geometry.mesh import Mesh, concatenate
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.surface import Surface
from scan2part_core.geometry.triangles import areas
from scan2part_core.io.obj import parse_obj
from scan2part_core.io.ply import parse_ply
from scan2part_core.simulate import Truth, read_truth, simulate
from scan2part_core.simulate.frames import Camera
from scan2part_core.simulate.fusion import vertex_normals
from scan2part_core.simulate.rays import Tracer
from scan2part_core.simulate.solids import rotation
from scan2part_core.sources.partnet import shapes as partnet
from scan2part_core.sources.partnet.tree import parse_parts
from scan2part_core.sources.scan2cad import annotations as scan2cad
from scan2part_core.sources.scannet import layout as scannet
from scan2part_core.voxels.columns import NYU40_STRUCTURE
from scan2part_core.voxels.voxelize import Furniture, voxelize
from tests.real import CHAIR_TABLE_BIN

SIZES_CM, REACHES_CM = (5, 2), (4, 5, 6, 7, 8, 10, 12, 15)


@dataclass(frozen=True)
class Scene:
    name: str
    scan: Scan
    models: list[Mesh]  # each object's ShapeNet model, in the scan's frame
    categories: list[str]  # each object's; empty if PartNet lacks it
    furniture: Furniture
    paths: np.ndarray  # of each placed part


def load_scenes(folder):
    file = scan2cad.find(folder / "scan2cad")
    index = partnet.choose(partnet.parse_index((folder / "partnet" / partnet.INDEX).read_bytes()))
    for name, entry in scan2cad.parse_annotations(file.read()).items():
        record = scan2cad.read_record(file, name, entry)
        ply, labels = (
            parse_ply(scannet.find(folder / "scannet", name, end).read()) for end in (scannet.MESH, scannet.LABELS)
        )
        scan = Scan(Mesh(ply.positions(), ply.triangles()), ply.colours(), labels.vertex["label"].astype("u1"))
        models, categories, parts = [], [], []
        for placed, scan_from_shapenet in zip(record.objects, record.scan_from_shapenet(), strict=True):
            obj = folder / "shapenet" / placed.synset / placed.model_id / "models" / "model_normalized.obj"
            model, annotation = parse_obj(obj.read_bytes()), index.get(placed.model_id)
            models.append(model.moved(scan_from_shapenet))
            categories.append(annotation.category if annotation else "")
            if annotation:
                parts += [
                    (path, mesh.moved(scan_from_shapenet)) for path, mesh in load_parts(folder, annotation, model)
                ]
        meshes = [mesh for _, mesh in parts]
        face_part = np.repeat(np.arange(len(parts), dtype=np.int32), [len(mesh.faces) for mesh in meshes])
        paths = np.array([path for path, _ in parts] + [""])
        yield Scene(name, scan, models, categories, Furniture(concatenate(meshes), face_part), paths)


def load_parts(folder, annotation, model):
    """(path, mesh in ShapeNet's frame) for each part."""
    files = partnet.find(folder / "partnet", annotation)
    pieces = {name: parse_obj(file.read()) for name, file in files.items() if name != partnet.TREE}
    shapenet_from_partnet = align(Surface(concatenate(list(pieces.values()))), Surface(model)).shapenet_from_partnet
    for part in parse_parts(files[partnet.TREE].read(), annotation.category):
        yield part.path, concatenate([pieces[f"{stem}.obj"] for stem in part.pieces]).moved(shapenet_from_partnet)


def sample(mesh, count):
    return trimesh.sample.sample_surface(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False), count, seed=0)[0]


def roughness_mm(scan, nyu40):
    """The median, over patches of 10 cm radius, of the RMS distance from the patch's best plane."""
    inside = (scan.nyu40[scan.mesh.faces] == nyu40).all(axis=1)
    if inside.sum() < 500:
        return np.nan
    points = sample(Mesh(scan.mesh.vertices, scan.mesh.faces[inside]), 40_000)
    patches = [points[near] for near in KDTree(points).query_ball_point(points[:200], 0.1) if len(near) > 20]
    return 1000 * np.median([np.linalg.eigvalsh(np.cov(patch.T))[0].clip(0) ** 0.5 for patch in patches])


def likeness(scene):
    """Figures that a real scan has too. Those on furniture are for chairs, tables and bins."""
    scan, tracer = scene.scan, Tracer(scene.scan.mesh)
    row = {
        "surface, m2": areas(scan.mesh.vertices, scan.mesh.faces).sum(),
        "vertices, thousands": len(scan.rgb) / 1000,
        "unlabelled vertices": (scan.nyu40 == 0).mean(),
        "floor roughness, mm": roughness_mm(scan, 2),
        "wall roughness, mm": roughness_mm(scan, 1),
    }
    kinds = ("Chair", "Table", "TrashCan")
    models = [model for model, category in zip(scene.models, scene.categories, strict=True) if category in kinds]
    inside = np.isin(scan.nyu40[scan.mesh.faces], CHAIR_TABLE_BIN).all(axis=1)
    if models and inside.any():
        gaps = [tracer.nearest(sample(model, 1500))[0] for model in models]
        back = Tracer(concatenate(models)).nearest(sample(Mesh(scan.mesh.vertices, scan.mesh.faces[inside]), 5000))[0]
        row["CAD surface within 5 cm of the scan"] = np.mean([(gap < 0.05).mean() for gap in gaps])
        row["CAD to scan, median cm"] = 100 * np.mean([np.median(gap) for gap in gaps])
        row["scan to CAD, median cm"] = 100 * np.median(back[back < 0.2]) if (back < 0.2).any() else np.nan
    return row


def rules(scene, size_cm):
    """The centres of the observed voxels, and the part that each rule gives them."""
    unmasked = replace(scene.scan, nyu40=np.zeros_like(scene.scan.nyu40))
    voxels = voxelize(scene.scan, scene.furniture, size_cm, 0.1)
    seen = voxels.observed
    structure = np.isin(voxels.nyu40[seen], list(NYU40_STRUCTURE))
    parts = {"vote alone": voxels.cad_part[seen]}
    for reach_cm in REACHES_CM:
        part = voxelize(unmasked, scene.furniture, size_cm, reach_cm / 100).part[seen]
        if reach_cm == 7:
            parts["authors' (7 cm, no mask)"] = part
        parts[f"{reach_cm:2} cm with mask"] = np.where(structure, -1, part)
    assert np.array_equal(parts["10 cm with mask"], voxels.part[seen])
    return (voxels.coords[seen] + 0.5) * size_cm / 100, parts


def tally(scene: Scene, truth: Truth):
    """Voxels by size, rule, true path and given path. Furniture that PartNet lacks is left out."""
    tree, annotated = KDTree(scene.scan.mesh.vertices), np.array([*map(bool, scene.categories), True])
    for size_cm in SIZES_CM:
        centres, parts = rules(scene, size_cm)
        true_part = truth.part[tree.query(centres)[1]]
        scored = annotated[np.append(truth.part_object, -1)[true_part]]
        for rule, part in parts.items():
            counts = pd.DataFrame({"true": true_part[scored], "given": part[scored]}).value_counts().reset_index()
            true, given = np.append(truth.part_path, "")[counts["true"]], scene.paths[counts["given"]]
            yield counts.assign(scene=scene.name, size_cm=size_cm, rule=rule, true=true, given=given)


def scores(counts):
    voxels, is_true, is_given = counts["count"], counts["true"] != "", counts["given"] != ""
    right = voxels[is_true & (counts["true"] == counts["given"])].sum()
    row = {
        "precision": right / voxels[is_given].sum(),
        "recall": right / voxels[is_true].sum(),
        "accuracy": right / voxels[is_true | is_given].sum(),
        "furniture IoU": voxels[is_true & is_given].sum() / voxels[is_true | is_given].sum(),
    }
    for level in (1, 2, 3):
        true, given = (counts[side].str.split("/").str[:level].str.join("/") for side in ("true", "given"))
        classes = [name for name in true.unique() if name]
        ious = [voxels[(true == c) & (given == c)].sum() / voxels[(true == c) | (given == c)].sum() for c in classes]
        row[f"mIoU {level}"] = np.mean(ious)
    return pd.Series(row)


def draw(scene, truth, file):
    """The scan from above its near corner: in colour, bare, and by true part."""
    mesh, camera = scene.scan.mesh, Camera(900, 760)
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    turn = rotation(2, -0.6) @ rotation(0, -2.42)
    eye = np.array([*(low + high)[:2] / 2, 0.5]) - turn[:, 2] * 0.98 * np.linalg.norm((high - low)[:2])
    normals = vertex_normals(mesh)
    towards = np.einsum("ij,ij->i", eye - mesh.vertices, normals) > 0
    faces = mesh.faces[(towards | ~np.isin(truth.nyu40, (1, 8, 9, 11, 16, 22, 30)))[mesh.faces].all(axis=1)]
    rays = camera.directions() @ turn.T
    depth, face, _ = Tracer(Mesh(mesh.vertices, faces)).cast(eye, rays)
    corners, points = faces[face], eye + rays * np.minimum(depth, 99)[..., None]
    weights = 1 / (np.linalg.norm(mesh.vertices[corners] - points[:, :, None], axis=3, keepdims=True) ** 2 + 1e-9)
    shade = 0.62 + 0.38 * normals @ [[-0.25], [-0.6], [0.76]]
    _, classes = np.unique(truth.path, return_inverse=True)
    palette = np.vstack([[0.9] * 3, np.random.default_rng(3).uniform(0.15, 1, (classes.max(), 3))])
    panels = [scene.scan.rgb / 255, shade.repeat(3, axis=1) * 0.92, palette[classes] * shade]
    picture = np.hstack([(panel[corners] * weights).sum(axis=2) / weights.sum(axis=2) for panel in panels])
    picture[np.tile(np.isinf(depth), 3)] = 1
    drawn = binary_dilation(np.tile(np.isfinite(depth), 3), iterations=12)
    imsave(file, picture[drawn.any(axis=1)][:, drawn.any(axis=0)].clip(0, 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, help="draw the first scan to this PNG file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        simulate(Path(scratch, "warm-up"), scenes=1, workers=1)
        folder, start = Path(scratch, "sources"), time.process_time()
        simulate(folder, scenes=options.scenes, seed=options.seed, workers=1)
        print(f"{(time.process_time() - start) / options.scenes:.2f} CPU seconds a scan, files included")
        megabytes = sum(file.stat().st_size for file in folder.rglob("*")) / 1e6
        print(f"{megabytes / options.scenes:.1f} MB a scan\n")
        scenes = [(scene, read_truth(folder, scene.name)) for scene in load_scenes(folder)]

    table = pd.DataFrame([likeness(scene) for scene, _ in scenes]).quantile([0.5, 0.1, 0.9]).T
    table.columns = ["simulated median", "10%", "90%"]
    if samples := os.environ.get("SCAN2PART_SAMPLES"):
        table["real room"] = pd.Series(likeness(next(load_scenes(Path(samples, "room")))))
    print(table.round(2).to_string(), end="\n\n")

    counts = pd.concat([counts for scene, truth in scenes for counts in tally(scene, truth)])
    print("Labels against the simulator's truth")
    print(counts.groupby(["size_cm", "rule"]).apply(scores, include_groups=False).round(3).to_string())
    ours = counts.query("size_cm == 5 and rule == '10 cm with mask' and given != ''")
    by_scene = ours.pivot_table("count", "scene", "given", "sum", fill_value=0)
    taxonomy = prune_taxonomy(by_scene.sum().to_dict(), 1800)
    print("\nAt threshold 1800:", [len(taxonomy.classes(level)) for level in (1, 2, 3)], taxonomy.classes(1))
    print("Scans with parts:", balanced_split(by_scene).value_counts().to_dict())
    if options.picture:
        draw(*scenes[0], options.picture)


if __name__ == "__main__":
    main()
