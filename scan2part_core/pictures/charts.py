"""Charts as PNG bytes, for Dagster's UI and for figures. Labels are drawn as plain text."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from PIL.Image import Image

_DPI = 100
_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


@contextmanager
def canvas(png: io.BytesIO, height_in: float = 3, width_in: float = 7) -> Iterator["Axes"]:
    """Axes in the project's style, saved into `png` at the end of the block."""
    import matplotlib  # slow to load, and most runs draw nothing
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((width_in, height_in), dpi=_DPI)
        yield figure.subplots()
        figure.savefig(png, format="png", bbox_inches="tight", metadata={"Software": "scan2part"})


def bars(table: pd.DataFrame, unit: str, marks: Sequence[float] = ()) -> bytes:
    """A horizontal bar for each row, stacked from its columns, with a dashed line at each mark."""
    with canvas(png := io.BytesIO(), 0.8 + 0.2 * len(table)) as axes:
        for name, start in zip(table, (table.cumsum(axis=1) - table).to_numpy().T, strict=True):
            axes.barh(np.arange(len(table)), table[name], left=start, label=str(name))
        axes.set_yticks(np.arange(len(table)), list(map(str, table.index)))
        axes.set(xlabel=unit, ylim=(max(len(table), 1) - 0.4, -0.6))
        for mark in marks:
            axes.axvline(mark, color="black", linestyle="--", linewidth=0.8)
        if table.shape[1] > 1:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=table.shape[1])
    return png.getvalue()


def histogram(values: pd.Series, unit: str, counted: str, marks: Sequence[float] = ()) -> bytes:
    with canvas(png := io.BytesIO()) as axes:
        known = values.dropna()
        axes.hist(known, bins=np.histogram_bin_edges([*known, *marks], 40).tolist())
        axes.set(xlabel=unit, ylabel=counted)
        for mark in marks:
            axes.axvline(mark, color="black", linestyle="--", linewidth=0.8)
    return png.getvalue()


def curves(lines: Mapping[str, pd.Series], x_unit: str, y_unit: str) -> bytes:
    """A line for each series, over its index."""
    with canvas(png := io.BytesIO()) as axes:
        for name, line in lines.items():
            axes.plot(line.index, line, marker=".", label=name)
        axes.set(xlabel=x_unit, ylabel=y_unit)
        if len(lines) > 1:
            axes.legend()
    return png.getvalue()


def confusion(counts: np.ndarray, classes: Sequence[str]) -> bytes:
    """Where each true class, a row, went."""
    side_in = 2 + 0.16 * len(classes)
    with canvas(png := io.BytesIO(), side_in, side_in) as axes:
        axes.imshow(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=1)
        axes.set_yticks(np.arange(len(classes)), classes)
        axes.set_xticks(np.arange(len(classes)), [name.rpartition("/")[2] for name in classes], rotation=90)
        axes.set(xlabel="predicted", ylabel="true")
    return png.getvalue()


def panels(images: Mapping[str, "Image"], key: Mapping[str, np.ndarray], caption: str) -> bytes:
    """Titled images of one size in a row, pixel for pixel, above a caption and a key of uint8 colours."""
    from matplotlib.patches import Patch

    row = np.hstack([np.asarray(image) for image in images.values()])
    with canvas(png := io.BytesIO(), row.shape[0] / _DPI, row.shape[1] / _DPI) as axes:
        axes.set(position=(0, 0, 1, 1))
        axes.imshow(row, interpolation="nearest")
        axes.set_axis_off()
        for number, title in enumerate(images):
            axes.text((number + 0.5) / len(images), 1.01, title, ha="center", size=15, transform=axes.transAxes)
        patches = [Patch(color=tuple(colour / 255)) for colour in key.values()]
        columns = max(row.shape[1] // (50 + 8 * max(map(len, key), default=0)), 1)
        axes.legend(patches, list(key), title=caption, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns)
    return png.getvalue()
