"""The formats of scan files. Each format's library is imported only when a file needs it."""

from pathlib import PurePath

from scan2part_core.base.errors import FormatError
from scan2part_core.io.clouds import parse_las, parse_pcd
from scan2part_core.io.ply import parse_ply
from scan2part_core.io.raw_scan import RawScan, Sidecar, from_properties

SUFFIXES = (".ply", ".obj", ".glb", ".las", ".laz", ".pcd")


def parse_raw_scan(data: bytes, name: str, sidecar: Sidecar) -> RawScan:
    match suffix := PurePath(name).suffix.lower():
        case ".ply":
            ply = parse_ply(data)
            return from_properties(ply.vertex, ply.triangles())
        case ".obj" | ".glb":
            from scan2part_core.io.textured import parse_glb, parse_textured_obj

            return (parse_glb if suffix == ".glb" else parse_textured_obj)(data, sidecar)
        case ".las" | ".laz":
            return parse_las(data)
        case ".pcd":
            return parse_pcd(data)
    raise FormatError(f"its name ends in none of {', '.join(SUFFIXES)}")
