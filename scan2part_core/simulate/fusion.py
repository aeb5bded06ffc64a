"""Frames to a mesh, as ScanNet made its scans: fuse into a signed distance volume, extract, clean."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scan2part_core.geometry.fusion import RgbdFrame, fuse_frames
from scan2part_core.geometry.mesh import Mesh
from scan2part_core.simulate.frames import Camera, Frame

_SMALLEST_ISLAND = 60  # vertices
_FLAT_CELL_M, _FLATNESS = 0.045, 0.985  # the mean normal of a flat cell is at least this long


@dataclass(frozen=True)
class Scan(Mesh):
    rgb: np.ndarray  # uint8 [V, 3]


def fuse(frames: Iterable[Frame], camera: Camera) -> Scan:
    """The mesh in the scan frame."""
    mesh, rgb = fuse_frames(
        RgbdFrame(frame.depth_mm / np.float32(1000), frame.rgb, camera.intrinsic, frame.scan_from_camera)
        for frame in frames
    )
    scan = _decimated(_cleaned(Scan(mesh.vertices, mesh.faces, rgb)))
    return Scan(scan.vertices.astype(np.float32), scan.faces.astype(np.int32), scan.rgb.round().astype(np.uint8))


def neighbours(mesh: Mesh) -> sparse.csr_array:
    """[V, V]: 1 where two vertices share an edge."""
    starts, ends = mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel()
    edges = sparse.csr_array((np.ones(len(starts), bool), (starts, ends)), shape=(len(mesh.vertices),) * 2)
    return (edges + edges.T).astype(np.float32)


def vertex_normals(mesh: Mesh) -> np.ndarray:
    """Unit vectors, [V, 3]."""
    sums = _sums(mesh.faces.ravel(), np.repeat(mesh.crosses(), 3, axis=0), len(mesh.vertices))
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-20)


def _cleaned(scan: Scan) -> Scan:
    """Without floating specks, and smoothed: a real scan averages thousands of frames, and this one dozens."""
    graph = neighbours(scan)
    vertices = (scan.vertices + graph @ scan.vertices / graph.sum(axis=1)[:, None].clip(min=1)) / 2
    _, island = connected_components(graph, directed=False)
    kept = np.bincount(island)[island] >= _SMALLEST_ISLAND
    return Scan(vertices, scan.faces[kept[scan.faces[:, 0]]], scan.rgb)


def _decimated(scan: Scan) -> Scan:
    """With one vertex to a cell wherever the surface is flat, and no unused ones. ScanNet's meshes are as uneven."""
    normals = vertex_normals(scan)
    cells = ((scan.vertices - scan.vertices.min(axis=0)) // _FLAT_CELL_M).astype(np.int64)
    _, cell, sizes = np.unique(cells @ [1 << 40, 1 << 20, 1], return_inverse=True, return_counts=True)
    flat = np.linalg.norm(_sums(cell, normals, len(sizes)), axis=1) > _FLATNESS * sizes
    group = np.where(flat[cell], cell, len(sizes) + np.arange(len(cell)))
    count = len(sizes) + len(cell)
    means = (
        _sums(group, np.hstack([scan.vertices, scan.rgb]), count)
        / np.bincount(group, minlength=count).clip(min=1)[:, None]
    )
    faces = group[scan.faces]
    distinct = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    faces, before = faces[distinct], normals[scan.faces[distinct, 0]]
    faces = faces[np.einsum("ij,ij->i", Mesh(means[:, :3], faces).crosses(), before) > 0]  # none flipped over
    used = np.bincount(faces.ravel(), minlength=count) > 0
    return Scan(means[used, :3], (np.cumsum(used) - 1)[faces], means[used, 3:])


def _sums(groups: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])
