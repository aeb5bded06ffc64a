"""A scan as points with normals and areas, dense enough to be fitted and labelled."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.geometry.mesh import Mesh
from scan2part_core.geometry.oriented import OrientedPoints
from scan2part_core.geometry.scan import Scan
from scan2part_core.geometry.surface import Surface
from scan2part_core.geometry.transforms import affine
from scan2part_core.geometry.triangles import corners, cross, dot, kernel, minus, row

_LONGEST_EDGE_M = 0.12
_SAMPLES_PER_M2 = 4000
_MOST_SAMPLES = 2_000_000


@dataclass(frozen=True, eq=False)
class ScanPoints:
    """A scan's vertices in their order, then samples of those triangles that are too large for their corners."""

    oriented: OrientedPoints
    area_m2: np.ndarray  # [N]: the surface that each point stands for
    vertex: np.ndarray  # int [N]: the vertex whose annotation each point takes
    coarse: np.ndarray  # bool [N]: is it a sample, or a corner of a sampled triangle?

    @classmethod
    def of(cls, scan: Scan, wanted: np.ndarray | None = None) -> "ScanPoints":
        """Triangles are sampled only if one of their corners is `wanted`, bool [V]."""
        mesh, vertices = scan.mesh, np.ascontiguousarray(scan.mesh.vertices, float)
        if scan.is_cloud:
            found = scan.surfels
            oriented = OrientedPoints(vertices, found.point_normals)
            return cls(oriented, found.areas_m2, np.arange(len(vertices)), np.zeros(len(vertices), bool))

        wanted = np.ones(len(vertices), bool) if wanted is None else wanted
        normals, area_m2, large = _at_vertices(vertices, mesh.faces, wanted)
        surface, coarse = Surface(Mesh(vertices, mesh.faces[large])), np.zeros(len(vertices), bool)
        if not len(surface.faces):
            return cls(OrientedPoints(vertices, normals), area_m2, np.arange(len(vertices)), coarse)

        count = min(int(surface.areas.sum() * _SAMPLES_PER_M2) + 1, _MOST_SAMPLES)
        samples, faces = surface.sample(count)
        around = surface.faces[faces]
        nearest = np.square(vertices[around] - samples[:, None]).sum(axis=2).argmin(axis=1)
        coarse[surface.faces] = True
        return cls(
            OrientedPoints(np.vstack([vertices, samples]), np.vstack([normals, surface.normals(faces)])),
            np.append(area_m2, np.full(count, surface.areas.sum() / count)),
            np.append(np.arange(len(vertices)), around[np.arange(count), nearest]),
            np.append(coarse, np.ones(count, bool)),
        )

    def in_box(self, box_from_scan: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The rows of the points that lie in a box of another frame."""
        cube_from_box = affine(np.diag(2 / (high - low)), (low + high) / (low - high))
        return _in_cube(self.oriented.points, cube_from_box @ box_from_scan)

    def spread(self, rows: np.ndarray, count: int) -> np.ndarray:
        """`count` of `rows`, even by area and the same every time; fewer, if there are fewer."""
        cumulative, count = self.area_m2[rows].cumsum(), min(count, len(rows))
        if not count:
            return rows
        return rows[cumulative.searchsorted((np.arange(count) + 0.5) * (cumulative[-1] / count))]


@kernel
def _at_vertices(
    vertices: np.ndarray, faces: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each vertex's unit normal and its share of the small triangles round it; and which triangles are large."""
    normals, areas, large = np.zeros((len(vertices), 3)), np.zeros(len(vertices)), np.empty(len(faces), np.bool_)
    for face in range(len(faces)):
        a, b, c = corners(vertices, faces, face)
        ab, ac, bc = minus(b, a), minus(c, a), minus(c, b)
        normal = cross(ab, ac)
        long = max(dot(ab, ab), dot(ac, ac), dot(bc, bc)) > _LONGEST_EDGE_M**2
        large[face] = long and (wanted[faces[face, 0]] or wanted[faces[face, 1]] or wanted[faces[face, 2]])
        share = 0.0 if large[face] else np.sqrt(dot(normal, normal)) / 6
        for corner in range(3):
            vertex = np.uint64(faces[face, corner])
            areas[vertex] += share
            for axis in range(3):
                normals[vertex, axis] += normal[axis]
    for at in range(len(vertices)):
        scale = 1 / np.sqrt(normals[at, 0] ** 2 + normals[at, 1] ** 2 + normals[at, 2] ** 2 + 1e-300)
        for axis in range(3):
            normals[at, axis] *= scale
    return normals, areas, large


@kernel
def _in_cube(points: np.ndarray, cube_from_scan: np.ndarray) -> np.ndarray:
    rows, count = np.empty(len(points) + 1, np.int64), 0
    x, y, z, shift = row(cube_from_scan, 0), row(cube_from_scan, 1), row(cube_from_scan, 2), row(cube_from_scan.T, 3)
    for at in range(len(points)):
        point, rows[np.uint64(count)] = row(points, at), at
        count += max(abs(dot(x, point) + shift[0]), abs(dot(y, point) + shift[1]), abs(dot(z, point) + shift[2])) <= 1
    return rows[:count].copy()
