"""A hand-held depth camera's walk through a room. Camera axes are ScanNet's: X right, Y down, Z forward."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from scan2part_core.geometry.transforms import affine
from scan2part_core.simulate.rays import Tracer
from scan2part_core.simulate.room import CEILING, FLOOR, WALL, Room
from scan2part_core.simulate.solids import rotation

_RANGE_M = (0.4, 3.6)
_EDGE_STEP = 0.05  # a jump in depth, as a share of the depth, beside which the sensor reads nothing
_STANDPOINTS, _ELBOW_ROOM_M = 400, 0.15
_PATTERN_SIDE, _SHADOW_CELL_M = 64, 0.05


@dataclass(frozen=True)
class Camera:
    """A pinhole with the field of view of ScanNet's sensor."""

    width: int = 192
    height: int = 144

    @property
    def intrinsic(self) -> np.ndarray:
        focal = self.width * 577 / 640
        return np.array([[focal, 0, (self.width - 1) / 2], [0, focal, (self.height - 1) / 2], [0, 0, 1]])

    def directions(self) -> np.ndarray:
        """float32 [height, width, 3]: each pixel's point at a depth of 1."""
        u, v = np.meshgrid(np.arange(self.width), np.arange(self.height))
        return (np.dstack([u, v, np.ones_like(u)]) @ np.linalg.inv(self.intrinsic).T).astype(np.float32)


@dataclass(frozen=True)
class Frame:
    depth_mm: np.ndarray  # uint16 [height, width]; 0 is no reading
    rgb: np.ndarray  # uint8 [height, width, 3]
    scan_from_camera: np.ndarray  # as tracked, so slightly wrong


def record(room: Room, scan_from_room: np.ndarray, camera: Camera, rng: np.random.Generator) -> Iterator[Frame]:
    """The frames of one scan, in the order of the walk."""
    surfaces, tracer, directions = room.surfaces, Tracer(room.surfaces.mesh), camera.directions()
    lengths = np.linalg.norm(directions, axis=2)
    pattern = ndimage.gaussian_filter(rng.standard_normal((_PATTERN_SIDE,) * 3, np.float32), 0.8, mode="wrap")
    pattern /= pattern.std()
    shadows = _shadows(room, tracer, rng.uniform(0.2, 0.65))
    light = np.array([*rng.normal(0, 0.35, 2), 0.8], np.float32)
    tint = rng.uniform(0.85, 1.15) * np.array([1, rng.uniform(0.93, 1), rng.uniform(0.82, 1.02)], np.float32)
    albedo = surfaces.albedo * tint * 255
    # Dark surfaces return too little light at a slant, and some are too glossy to be read at all but head-on.
    least_facing = 0.14 + 0.08 * (surfaces.albedo.max(axis=1) < 0.2) + surfaces.gloss
    poses, shyness = _walk(room, rng), rng.uniform(-0.3, 0.8)
    for room_from_camera, drift in zip(poses, _drift(len(poses), rng), strict=True):
        eye, rays = (
            room_from_camera[:3, 3].astype(np.float32),
            directions @ room_from_camera[:3, :3].T.astype(np.float32),
        )
        depth, face, normals = tracer.cast(eye, rays)
        depth, piece = np.minimum(depth, 20), surfaces.piece_of_face[face]
        facing = -np.einsum("ijk,ijk->ij", normals, rays) / lengths
        points = eye + rays * depth[..., None]
        shade = 0.86 + 0.24 * np.sign(facing) * (normals @ light) + 0.09 * (points[..., 2] - 0.7).clip(max=0.8)
        shade *= (
            1 + surfaces.grain[piece] * _look_up(pattern, (points / 0.02).astype(np.int32) & (_PATTERN_SIDE - 1))
        ) * rng.normal(1, 0.06)
        shade *= _look_up(shadows, points / _SHADOW_CELL_M)
        rgb = (albedo[piece] * shade[..., None]).clip(0, 255).astype(np.uint8)
        rgb = ndimage.shift(rgb, (*rng.integers(-1, 2, 2), 0), order=0, mode="nearest")  # colour lags depth
        depth_mm = _sense(depth, np.abs(facing) - least_facing[piece], shyness, rng)
        yield Frame(depth_mm, rgb, scan_from_room @ room_from_camera @ drift)


def _sense(depth_m: np.ndarray, margin: np.ndarray, shyness: float, rng: np.random.Generator) -> np.ndarray:
    """What the sensor reports. `margin` is how much more squarely each surface faces it than it must.

    The higher `shyness` is, the more of the outlines it loses: half of them at 0.
    """

    def blotches(size: int) -> np.ndarray:
        rows, columns = depth_m.shape
        coarse = rng.standard_normal((rows // size + 1, columns // size + 1), np.float32)
        return ndimage.uniform_filter(coarse.repeat(size, 0).repeat(size, 1)[:rows, :columns], size)

    # The sensor matches patches, so outlines grow by a pixel or are lost, and with them anything thin.
    nearest, farthest = ndimage.minimum_filter(depth_m, 2), ndimage.maximum_filter(depth_m, 2)
    edge, luck = farthest - nearest > _EDGE_STEP * depth_m, blotches(4)
    depth_m = np.where(edge, nearest, depth_m)
    read = np.where(edge, luck > shyness, margin > 0.08 * luck) & (depth_m > _RANGE_M[0]) & (depth_m < _RANGE_M[1])
    noise_m = (0.0022 + 0.0012 * depth_m**2) * (0.6 * blotches(3) + 1.4 * blotches(12))
    return np.where(read, (depth_m + noise_m) * 1000 + 0.5, 0).astype(np.uint16)


def _shadows(room: Room, tracer: Tracer, strength: float) -> np.ndarray:
    """The share of the ceiling's light that reaches each cell of the room: less under furniture, and beside it."""
    x, y, z = (np.arange(0.02, length, _SHADOW_CELL_M) for length in room.size_m)
    starts = np.stack(np.meshgrid(x, y, z[-2], indexing="ij"), axis=-1)
    top_m = z[-2] - tracer.cast(starts, np.broadcast_to([0, 0, -1], starts.shape))[0]
    covered = (z < top_m - 0.1).astype(np.float32)
    return 1 - strength * ndimage.gaussian_filter(covered, (3, 3, 0), mode="nearest")


def _look_up(grid: np.ndarray, cells: np.ndarray) -> np.ndarray:
    index = np.moveaxis(cells.astype(np.int64), -1, 0)
    return grid.take(np.ravel_multi_index(tuple(index), grid.shape, mode="clip"))


def _walk(room: Room, rng: np.random.Generator) -> list[np.ndarray]:
    """`room_from_camera` along a loop round the room: a sweep of walls and floor, and a few looks at each thing."""
    size = np.array(room.size_m[:2])
    radii = np.maximum(size / 2 - rng.uniform(0.85, 1.3), 0.25)
    height, highest = rng.uniform(1.3, 1.6), rng.uniform(-0.3, 0.2)
    places = np.column_stack(
        [rng.uniform(0.25, size - 0.25, (_STANDPOINTS, 2)), rng.normal(height, 0.08, _STANDPOINTS)]
    )
    places = places[~np.any([item.encloses(places, _ELBOW_ROOM_M) for item in room.items], axis=0)]

    looks: list[tuple[np.ndarray, float, float]] = []  # the eye, the heading and the pitch
    for n, angle in enumerate(np.linspace(0, 2 * np.pi, int(3 * size.sum()) + 14, endpoint=False)):
        on_loop = size / 2 + radii * [np.cos(angle), np.sin(angle)]
        eye = places[np.linalg.norm(places[:, :2] - on_loop, axis=1).argmin()]
        aside, pitch = [(0.7, highest), (np.pi, -0.62), (-0.6, -0.72), (2.4, highest - 0.2)][n % 4]
        looks.append((eye, angle + aside + rng.normal(0, 0.25), pitch + rng.normal(0, 0.08)))
    care = rng.integers(1, 4)
    for item in room.items:
        if item.model or (item.nyu40 not in (WALL, FLOOR, CEILING) and item.shape.size_m.max() > 0.6):
            for fraction in (0.55, 0.3, 0.7)[: care if item.shape.size_m.max() > 0.7 else 1]:
                target = np.array(item.position_m) + np.array([0, 0, fraction * item.shape.size_m[2]])
                eyes, best_m = rng.choice(places, 5), 1 + item.radius_m
                eye = eyes[np.abs(np.linalg.norm((target - eyes)[:, :2], axis=1) - best_m).argmin()]
                x, y, z = target - eye
                looks.append((eye, np.arctan2(y, x) + rng.normal(0, 0.1), np.arctan2(z, np.hypot(x, y))))
    looks.sort(key=lambda look: np.arctan2(*(look[0][:2] - size / 2)))
    return [
        affine(
            rotation(2, heading - np.pi / 2) @ rotation(0, pitch - np.pi / 2) @ rotation(2, rng.normal(0, 0.06)), eye
        )
        for eye, heading, pitch in looks
    ]


def _drift(count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Tracking error, which wanders slowly along the walk: millimetres, and tenths of a degree."""
    wander = ndimage.gaussian_filter1d(rng.normal(size=(count, 5)), 2, axis=0)
    wander *= rng.uniform(0.002, 0.011) / wander.std()
    return [affine(rotation(0, pitch / 2) @ rotation(1, yaw / 2), shift) for pitch, yaw, *shift in wander]
