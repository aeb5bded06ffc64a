"""Which furniture a room holds. Every room has models of its own, so a test room's furniture is new to a network."""

from dataclasses import dataclass

import numpy as np

from scan2part_core.simulate.furniture.design import Design, Shape
from scan2part_core.simulate.furniture.kinds import KINDS, Category, Kind
from scan2part_core.simulate.library import Library
from scan2part_core.simulate.room_types import draw_furniture, room_type
from scan2part_core.simulate.solids import crumpled

_ANNOTATED_SHARE = 0.95
_FIRST_ANNO_ID, _MODELS_PER_ROOM = 1_000_000, 1000  # far above PartNet's own ids


@dataclass(frozen=True, eq=False)
class Model:
    """A piece of furniture, and the CAD model that stands for it. Both are in the model frame."""

    category: Category
    kind: Kind
    true: Shape
    cad: Shape
    model_id: str
    anno_id: str | None  # None if PartNet lacks it
    seed: int  # for whatever else all its copies share


def draw_inventory(seed: int, room: int, library: Library | None = None) -> list[Model]:
    """The room's furniture. A model is listed once for each copy."""
    rng = np.random.default_rng([seed, room, 0])
    furniture: list[Model] = []
    for label in draw_furniture(room_type(room), rng):
        category, kind = KINDS[label]
        anno_id = str(_FIRST_ANNO_ID + room * _MODELS_PER_ROOM + len(furniture))
        reuse = 0.5 if kind.spot == "seat" else 0.25
        again = furniture and furniture[-1].kind is kind and rng.random() < reuse
        furniture.append(furniture[-1] if again else _draw_model(category, kind, anno_id, rng, library))
    return furniture


def _draw_model(
    category: Category, kind: Kind, anno_id: str, rng: np.random.Generator, library: Library | None
) -> Model:
    seed = int(rng.integers(2**62))
    true, cad = (Shape.standing(kind.build(Design(seed, lookalike))) for lookalike in (False, True))
    if library and rng.random() < 0.5 and (real := library.shape_like(category.name, true.size_m, rng)):
        reach = float(real.size_m.max())
        true, cad = _bent(real, seed, reach / 70, reach), real
    elif kind.sag_m:
        true = _bent(true, seed, kind.sag_m, 0.4)
    return Model(
        category, kind, true, cad, rng.bytes(16).hex(), anno_id if rng.random() < _ANNOTATED_SHARE else None, seed
    )


def _bent(shape: Shape, seed: int, height_m: float, wavelength_m: float) -> Shape:
    """All pieces move in one field, so they stay joined."""
    return Shape.standing(
        (path, crumpled(solid, np.random.default_rng(seed), height_m, wavelength_m)) for path, solid in shape.pieces
    )
