"""A scan as its file has it, whatever the format, and the colours and labels among its vertex properties."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from scan2part_core.base import limits
from scan2part_core.base.errors import FormatError, Scan2PartError

Sidecar = Callable[[str], bytes | None]
"""The bytes of a file that the scan names, such as a texture, or None if it is missing."""

GREY = 128
"""The colour of a vertex that has none."""

_RGB_NAMES = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b"))
_SPLAT_NAMES = ("f_dc_0", "f_dc_1", "f_dc_2")
_SPLAT_SCALE = 0.5 / np.sqrt(np.pi)  # the spherical harmonic of degree 0


@dataclass(frozen=True)
class RawScan:
    vertices: np.ndarray  # float [V, 3], in the file's frame, unit and order; some may be NaN
    faces: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int32))
    rgb: np.ndarray | None = None  # uint8 [V, 3]
    label: np.ndarray | None = None  # [V], of any numeric type
    instance: np.ndarray | None = None
    notes: tuple[str, ...] = ()


def from_properties(properties: Mapping[str, np.ndarray], faces: np.ndarray | None = None) -> RawScan:
    """From named columns [V], in any letter case. CloudCompare puts `scalar_` before the names that it adds."""
    columns = {name.lower().removeprefix("scalar_"): column for name, column in properties.items()}
    return RawScan(
        vertices=positions(columns),
        faces=np.empty((0, 3), np.int32) if faces is None else faces,
        rgb=colours(columns),
        label=columns.get("label"),
        instance=columns.get("instance"),
    )


def positions(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """[V, 3]: float32, or float64 if the columns need it."""
    if not {"x", "y", "z"} <= columns.keys():
        raise FormatError("its vertices have no x, y and z")
    axes = [columns[axis] for axis in "xyz"]
    return np.stack(axes, axis=1, dtype=np.result_type(np.float32, *axes))


def colours(columns: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """uint8 [V, 3], from any usual names of the channels, or from a Gaussian splat's coefficients."""
    for names in _RGB_NAMES:
        if columns.keys() >= set(names):
            return to_uint8(np.stack([columns[name] for name in names], axis=1))
    if columns.keys() >= set(_SPLAT_NAMES):
        coefficients = np.stack([columns[name] for name in _SPLAT_NAMES], axis=1)
        return to_uint8((0.5 + _SPLAT_SCALE * coefficients).clip(0, 1))
    return None


def to_uint8(rgb: np.ndarray) -> np.ndarray:
    """Colours that run to 1, 255 or 65,535. A few values past the end of the range do not change the range."""
    if rgb.dtype == np.uint8 or not rgb.size:
        return rgb.astype(np.uint8)
    values = np.nan_to_num(rgb.astype(float), posinf=0, neginf=0)
    bright = np.quantile(values, 0.99, method="lower")
    full = 1 if rgb.dtype.kind == "f" and bright < 2 else 65535 if bright > 510 else 255
    return (values.clip(0, full) * (255 / full)).round().astype(np.uint8)


def check_point_count(count: int) -> None:
    if count > limits.POINTS:
        raise FormatError(f"its {count:,} points are past the limit of {limits.POINTS:,}")


@contextmanager
def library_errors(file_format: str) -> Iterator[None]:
    """Other libraries' parsers raise all kinds of exception on a damaged file."""
    try:
        yield
    except (FormatError, Scan2PartError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise FormatError(f"it is cut off or is not a valid {file_format} file ({reason})") from None
