"""An interactive page of points with named layers of labels, drawn by the deck.gl that pydeck ships."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from scan2part_core.pictures.colours import FAR_M, distance_scale, distance_steps, faded, hex_colours
from scan2part_core.pictures.overlay import Overlay
from scan2part_core.pictures.pages import render
from scan2part_core.pictures.points import Points, best_azimuth

_LIBRARY = "pydeck/nbextension/static/index.js"


@dataclass(frozen=True)
class Layer:
    """One way to colour the points."""

    group: str  # layers of one group share a row of buttons
    name: str
    values: np.ndarray  # int [N]: an index into `names`, or -1
    names: Sequence[str]
    colours: np.ndarray  # uint8 [len(names), 3]
    part_values: np.ndarray | None = None  # int [P]: the same for each part of the CAD models
    hover: str = ""  # with a caption, the hover box shows it whenever a layer of the same name is chosen
    among: Sequence[tuple[str, int]] = ()  # for each name, what the legend gives its share of, and how many those are


@dataclass(frozen=True)
class Objects:
    """The objects that stand among the points."""

    listed: Sequence[dict[str, Any]]  # each as `objects.describe` gives it, with its corrections and place
    overlay: Overlay
    point_part: np.ndarray  # int [N], or -1
    part_object: Sequence[int]  # [P]: the number of each part's object
    selected: int | None = None


def viewer_page(title: str, points: Points, layers: Sequence[Layer], *, notes: Sequence[str] = ()) -> str:
    """The HTML of a page that opens on the first layer, and always offers the points' own colours."""
    return scenes_page([packed_scene(title, points, layers, notes=notes)])


def scenes_page(scenes: Sequence[dict[str, Any]]) -> str:
    """A page of several `packed_scene`s. It shows the first, or the one in its address: `#scan=TITLE&object=N`."""
    library = Path(str(distribution("pydeck").locate_file(_LIBRARY))).read_text("utf-8")
    library = library.partition("//# sourceMappingURL=index.js.map")[0]
    return render("viewer.html", scenes=scenes, scale=hex_colours(distance_scale()), far_m=FAR_M, library=library)


def packed_scene(
    title: str,
    points: Points,
    layers: Sequence[Layer],
    *,
    objects: Objects | None = None,
    notes: Sequence[str] = (),
    first: int = 0,
) -> dict[str, Any]:
    """What the page's script reads. It opens on `layers[first]`."""
    extent_m = points.positions_m if len(points.positions_m) else np.zeros((1, 3))
    return {
        "title": title,
        "notes": list(notes),
        "box": np.quantile(extent_m, [0.001, 0.999], axis=0).tolist(),
        "azimuth": best_azimuth(points),
        "spacing": points.spacing_m,
        "first": first,
        "positions": _packed_positions(points.positions_m),
        "normals": _packed(np.column_stack([points.normals, points.solid]) * 127, "i1"),
        "rgb": _packed(points.rgb, "u1"),
        "grey": _packed(faded(points.rgb)[:, 0], "u1"),
        "layers": [_packed_layer(layer) for layer in layers],
        "objects": [],
    } | (_packed_objects(objects) if objects else {})


def _packed_layer(layer: Layer) -> dict[str, Any]:
    return {
        "group": layer.group,
        "name": layer.name,
        "values": _packed(layer.values, "<i4"),
        "names": list(layer.names),
        "colours": hex_colours(layer.colours),
        "partValues": [] if layer.part_values is None else layer.part_values.tolist(),
        "hover": layer.hover,
        "among": list(layer.among),
    }


def _packed_objects(objects: Objects) -> dict[str, Any]:
    overlay = objects.overlay
    packed_overlay = {
        "positions": _packed_positions(overlay.mesh.vertices),
        "faces": _packed(overlay.mesh.faces, "<u4"),
        "parts": _packed(overlay.part, "<i4"),
        "steps": _packed(distance_steps(overlay.distances_m), "u1"),
    }
    return {
        "objects": list(objects.listed),
        "selected": objects.selected,
        "parts": _packed(objects.point_part, "<i4"),
        "partObjects": list(objects.part_object),
        "overlay": packed_overlay if len(overlay.part) else None,
    }


def _packed_positions(positions_m: np.ndarray) -> str:
    """Rounded to about a millimetre, which leaves zeros that compress."""
    return _packed(np.rint(positions_m * 1024) / 1024, "<f4")


def _packed(array: np.ndarray, dtype: str) -> str:
    return base64.b64encode(zlib.compress(array.astype(dtype).tobytes(), 1)).decode()
