"""A room as other programs save it, in each format and with each defect. None of this uses the product's writers."""

import io
from dataclasses import dataclass, field, replace

import laspy
import numpy as np
import trimesh
from PIL import Image
from pypcd4 import Encoding, PointCloud
from scipy.spatial.transform import Rotation

from tests import tiny

NO_FACES = np.empty((0, 3), int)
Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
MAP_ORIGIN = np.array([691_234.5, 5_336_789.25, 512.0])


@dataclass(frozen=True)
class Room:
    vertices: np.ndarray
    faces: np.ndarray
    rgb: np.ndarray
    label: np.ndarray
    file_from_clean: np.ndarray = field(default_factory=lambda: np.eye(4))

    def moved(self, linear, shift=(0, 0, 0)):
        step = np.eye(4)
        step[:3, :3], step[:3, 3] = linear, shift
        return replace(
            self, vertices=self.vertices @ step[:3, :3].T + shift, file_from_clean=step @ self.file_from_clean
        )

    def cloud(self):
        return replace(self, faces=NO_FACES)

    def flipped(self, which):
        return replace(self, faces=np.where(which[:, None], self.faces[:, ::-1], self.faces))

    def with_vertices(self, vertices):
        """More vertices, after the others."""
        count = len(vertices)
        rgb, label = np.pad(self.rgb, [(0, count), (0, 0)]), np.pad(self.label, (0, count))
        return replace(self, vertices=np.vstack([self.vertices, vertices]), rgb=rgb, label=label)

    def twice(self, shift):
        vertices, faces = tiny.joined([(self.vertices, self.faces), (self.vertices + shift, self.faces)])
        return replace(
            self, vertices=vertices, faces=faces, rgb=np.tile(self.rgb, (2, 1)), label=np.tile(self.label, 2)
        )


def load_room(mesh_file):
    """A scan in ScanNet's two files."""
    mesh, labels = (trimesh.load(f, process=False) for f in (mesh_file, mesh_file.with_suffix(".labels.ply")))
    label = labels.metadata["_ply_raw"]["vertex"]["data"]["label"]
    return Room(np.array(mesh.vertices), np.array(mesh.faces), np.array(mesh.visual.vertex_colors[:, :3]), label)


def tilt(degrees, heading=0.7):
    return Rotation.from_rotvec(degrees * np.array([np.cos(heading), np.sin(heading), 0]), degrees=True).as_matrix()


def ply(room, position="f8", **columns):
    """With no `columns`, its colours and labels."""
    columns = columns or dict(zip(("red", "green", "blue"), room.rgb.T, strict=True), label=room.label)
    columns = dict(zip("xyz", room.vertices.astype(position).T, strict=True)) | columns
    triangles = np.zeros(len(room.faces), [("n", "u1"), ("corners", "<i4", 3)])
    triangles["n"], triangles["corners"] = 3, room.faces
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(room.vertices)}"]
    header += [f"property {column.dtype.name} {name}" for name, column in columns.items()]
    header += [f"element face {len(room.faces)}", "property list uchar int vertex_indices", "end_header\n"]
    return "\n".join(header).encode() + np.rec.fromarrays(list(columns.values())).tobytes() + triangles.tobytes()


def _texture(room):
    """An image with a pixel for each vertex, and the texture coordinates of those pixels."""
    side = int(np.sqrt(len(room.rgb))) + 1
    row, column = np.divmod(np.arange(len(room.rgb)), side)
    image = Image.fromarray(np.resize(room.rgb, (side, side, 3)))
    return image, np.column_stack([(column + 0.5) / side, 1 - (row + 0.5) / side])


def glb(room, textured=False, draco=False):
    mesh = trimesh.Trimesh(room.vertices, room.faces, vertex_colors=room.rgb, process=False)
    if textured:
        image, uv = _texture(room)
        mesh.visual = trimesh.visual.TextureVisuals(uv, trimesh.visual.material.PBRMaterial(baseColorTexture=image))
    return trimesh.exchange.gltf.export_glb(trimesh.Scene(mesh), extension_draco=draco)


def _lines(form, rows):
    return (form * len(rows) % tuple(rows.ravel().tolist())).encode()


def obj(room):
    rows = np.hstack([room.vertices, room.rgb / 255])
    return _lines("v %.6f %.6f %.6f %.4f %.4f %.4f\n", rows) + _lines("f %d %d %d\n", room.faces + 1)


def textured_obj(room):
    """The OBJ and its two sidecars. Its texture coordinates are in another order than its vertices."""
    (image, uv), png = _texture(room), io.BytesIO()
    image.save(png, "png")
    corners = np.stack([room.faces + 1, len(uv) - room.faces], axis=2)
    text = b"mtllib my room.mtl\n" + _lines("v %.6f %.6f %.6f\n", room.vertices) + _lines("vt %.6f %.6f\n", uv[::-1])
    text += b"usemtl skin\n" + _lines("f %d/%d %d/%d %d/%d\n", corners)
    return text, {"my room.mtl": b"newmtl skin\nmap_Kd textures/skin.png\n", "textures/skin.png": png.getvalue()}


def las(room, compressed=False):
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.offsets, header.scales = room.vertices.min(axis=0).round(), [1e-4] * 3
    header.add_extra_dim(laspy.ExtraBytesParams("Label", "u1"))
    points, stream = laspy.LasData(header), io.BytesIO()
    points.x, points.y, points.z = room.vertices.T
    points.red, points.green, points.blue = room.rgb.T.astype("u2") * 257
    points.Label = room.label
    points.write(stream, do_compress=compressed, laz_backend=laspy.LazBackend.Lazrs)
    return stream.getvalue()


def pcd(room, encoding="binary_compressed"):
    packed, stream = (room.rgb.astype("u4") @ np.array([1 << 16, 1 << 8, 1], "u4")), io.BytesIO()
    columns = [*room.vertices.astype("f4").T, packed if encoding == "ascii" else packed.view("f4"), room.label]
    cloud = PointCloud.from_points(columns, ("x", "y", "z", "rgb", "label"), [c.dtype.type for c in columns])
    cloud.save(stream, Encoding(encoding))
    return stream.getvalue()


def _saved(suffix, write, change=lambda room: room):
    def save(room):
        written = write(changed := change(room))
        data, sidecars = written if isinstance(written, tuple) else (written, {})
        return changed, f"room{suffix}", data, sidecars

    return save


def _colours(names, scale):
    return lambda room: ply(room, **dict(zip(names.split(), scale(room.rgb).T, strict=True)), label=room.label)


def _fractions_and_an_outlier(rgb):
    fractions = (rgb / 255).astype("f4")
    fractions.flat[fractions.argmax()] = 1.02
    return fractions


def _y_up(room):
    return room.moved(Y_UP)


def _random_half(room):
    return room.flipped(np.random.default_rng(0).random(len(room.faces)) < 0.5)


VARIANTS = {
    "float32": _saved(".PLY", lambda room: ply(room, "f4")),
    "obj": _saved(".obj", obj),
    "obj with a texture": _saved(".obj", textured_obj, _y_up),
    "obj on a map": _saved(".obj", obj, lambda room: room.moved(np.eye(3), MAP_ORIGIN).with_vertices([[np.nan] * 3])),
    "glb": _saved(".glb", glb, _y_up),
    "glb with z up": _saved(".glb", glb),
    "glb with a texture": _saved(".glb", lambda room: glb(room, textured=True), _y_up),
    "draco": _saved(".glb", lambda room: glb(room, textured=True, draco=True), _y_up),
    "las": _saved(".las", las, Room.cloud),
    "laz on a map": _saved(".laz", lambda room: las(room, True), lambda r: r.cloud().moved(np.eye(3), MAP_ORIGIN)),
    "pcd": _saved(".pcd", pcd, lambda room: room.cloud().with_vertices(np.full((500, 3), np.nan))),
    "pcd as text": _saved(".pcd", lambda room: pcd(room, "ascii").replace(b"\n", b" \r\n"), Room.cloud),
    "cloud": _saved(".ply", ply, Room.cloud),
    "cloud with y up": _saved(".ply", ply, lambda room: _y_up(room.cloud())),
    "millimetres with y up": _saved(".ply", ply, lambda room: room.moved(1000 * Y_UP)),
    "tilted by 5°": _saved(".ply", ply, lambda room: room.moved(tilt(5))),
    "tilted by 20°": _saved(".ply", ply, lambda room: room.moved(tilt(20))),
    "half the faces flipped": _saved(".ply", ply, _random_half),
    "all faces flipped": _saved(".ply", ply, lambda room: room.flipped(np.ones(len(room.faces), bool))),
    "a point far under the floor": _saved(".ply", ply, lambda room: room.cloud().with_vertices([[1, 1, -40]])),
    "a point at the origin": _saved(".ply", ply, lambda r: r.moved(np.eye(3), MAP_ORIGIN).with_vertices([[0, 0, 0]])),
    "unused NaN vertices": _saved(".ply", ply, lambda room: room.with_vertices(np.full((3, 3), np.nan))),
    "two storeys": _saved(".ply", ply, lambda room: room.twice([0, 0, 3])),
    "a split level": _saved(".ply", ply, lambda room: room.twice([np.ptp(room.vertices[:, 0]) + 0.2, 0, 1.5])),
    "a colour of 1.02": _saved(".ply", _colours("red green blue", _fractions_and_an_outlier)),
    "diffuse_red": _saved(".ply", _colours("diffuse_red diffuse_green diffuse_blue", lambda rgb: rgb)),
    "r g b": _saved(".ply", _colours("R G B", lambda rgb: rgb.astype("f4"))),
    "a splat": _saved(".ply", _colours("f_dc_0 f_dc_1 f_dc_2", lambda rgb: (rgb / 255 - 0.5) / 0.28209479), Room.cloud),
}
"""From a clean room to the room as saved, a file name, bytes and sidecars. The clean vertices come first."""
