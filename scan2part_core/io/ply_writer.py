"""Binary PLY files."""

from collections.abc import Mapping, Sequence

import numpy as np

_TYPES = {
    "int8": "char",
    "uint8": "uchar",
    "int16": "short",
    "uint16": "ushort",
    "int32": "int",
    "uint32": "uint",
    "float32": "float",
    "float64": "double",
}


def ply_bytes(
    vertices: np.ndarray,
    faces: np.ndarray | None = None,
    *,
    rgb: np.ndarray | None = None,
    properties: Mapping[str, np.ndarray] | None = None,
    comments: Sequence[str] = (),
) -> bytes:
    """Points [V, 3], or a mesh if there are triangles [F, 3], with uint8 colours [V, 3] and more columns [V].

    Each column keeps its dtype; PLY has no 64-bit integers. A comment is escaped to one line of ASCII.
    """
    columns = dict(zip("xyz", vertices.T, strict=True))
    if rgb is not None:
        columns |= zip(("red", "green", "blue"), rgb.T, strict=True)
    columns |= properties or {}
    layout = [(name, column.dtype.newbyteorder("<")) for name, column in columns.items()]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {comment.encode('unicode_escape').decode()}" for comment in comments),
        f"element vertex {len(vertices)}",
        *(f"property {_TYPES[dtype.name]} {name}" for name, dtype in layout),
    ]
    body = np.rec.fromarrays(list(columns.values()), dtype=layout).tobytes()
    if faces is not None:
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        rows = np.empty(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
        rows["count"], rows["corners"] = 3, faces
        body += rows.tobytes()
    return "\n".join([*header, "end_header\n"]).encode() + body
