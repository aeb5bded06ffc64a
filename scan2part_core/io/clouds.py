"""Point clouds from laser scanners and robots: LAS, LAZ and PCD."""

from io import BufferedReader, BytesIO

import numpy as np

from scan2part_core.base.errors import FormatError
from scan2part_core.io.raw_scan import RawScan, check_point_count, from_properties, library_errors

_LAS_RECORD_COUNT, _MOST_LAS_RECORDS = slice(100, 104), 10_000


def parse_las(data: bytes) -> RawScan:
    """LAS or LAZ. `label` and `instance` are extra dimensions; `classification` holds other classes than NYU40."""
    import laspy

    if data.startswith(b"LASF") and int.from_bytes(data[_LAS_RECORD_COUNT], "little") > _MOST_LAS_RECORDS:
        raise FormatError("its header is damaged")  # laspy would read that many records past the end of the file
    with library_errors("LAS"):
        reader = laspy.open(BytesIO(data), laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False)
        check_point_count(count := reader.header.point_count)
        las = reader.read_points(count)
        _check_whole(len(las), count)
        colour = {"red", "green", "blue"}.intersection(las.point_format.dimension_names)
        names = [*las.point_format.extra_dimension_names, *colour, "x", "y", "z"]
        return from_properties({name: np.asarray(las[name]) for name in names})


def parse_pcd(data: bytes) -> RawScan:
    from pypcd4 import Encoding, MetaData, PointCloud

    with library_errors("PCD"):
        metadata = MetaData.parse_header(data[: data.index(b"\n", data.index(b"\nDATA") + 1)].decode().splitlines())
        check_point_count(count := metadata.points)
        if metadata.data == Encoding.ASCII:  # the library takes exactly one space between numbers
            data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
        rows = np.atleast_1d(PointCloud.from_fileobj(BufferedReader(BytesIO(data))).pc_data)
        _check_whole(len(rows), count)
        columns = {name.lower(): rows[name] for name in rows.dtype.names or ()}
        if (packed := columns.get("rgb", columns.get("rgba"))) is not None:
            blue, green, red, _ = np.ascontiguousarray(packed).view(np.uint8).reshape(count, 4).T
            columns |= {"red": red, "green": green, "blue": blue}
        return from_properties(columns)


def _check_whole(found: int, listed: int) -> None:
    if found != listed:
        raise FormatError(f"it is cut off or damaged: its header lists {listed:,} points, and it holds {found:,}")
