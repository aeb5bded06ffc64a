"""The kinds of furniture in each category, and where each stands."""

from dataclasses import dataclass

from scan2part_core.simulate.furniture import beds, casework, household, seating, tables
from scan2part_core.simulate.furniture.props import BATHROOM_ROW, KITCHEN_ROW, Prop


@dataclass(frozen=True, kw_only=True)
class Kind(Prop):
    """A thing that has a CAD model."""

    synset: str
    sag_m: float = 0  # how far upholstery lies from its designed shape


@dataclass(frozen=True)
class Category:
    name: str
    root: str  # the name of the root node in PartNet's hierarchy
    kinds: tuple[Kind, ...]


_CHAIR, _TABLE, _CABINET, _BED = "03001627", "04379243", "02933112", "02818832"
_SOFAS = ("couch", "armchair")
_CHAIRS = (
    Kind("office chair", 5, seating.office_chair, "seat", synset=_CHAIR),
    Kind("chair", 5, seating.side_chair, "seat", synset=_CHAIR),
    Kind("stool", 40, seating.stool, "seat", synset=_CHAIR),
    Kind("armchair", 5, seating.armchair, "free", synset=_CHAIR, sag_m=0.01),
    Kind("couch", 6, seating.sofa, "free", synset="04256520", sag_m=0.015),  # PartNet files sofas under Chair
)
_TABLES = (
    Kind("table", 7, tables.dining_table, "open", synset=_TABLE),
    Kind("round table", 7, tables.round_table, "open", synset=_TABLE),
    Kind("desk", 14, tables.desk, "row", ("desk",), synset=_TABLE),
    Kind("end table", 7, tables.end_table, "beside", _SOFAS, synset=_TABLE),
    Kind("coffee table", 7, tables.coffee_table, "before", _SOFAS, synset=_TABLE),
)
_STORAGE = (
    Kind("bookshelf", 10, casework.bookcase, "beside", ("bookshelf",), synset="02871439"),
    Kind("cabinet", 3, casework.cupboard, synset=_CABINET),
    Kind("dresser", 17, casework.dresser, synset=_CABINET),
    Kind("nightstand", 32, casework.nightstand, "beside", ("bed",), synset=_CABINET),
    Kind("file cabinet", 3, casework.file_cabinet, "beside", ("desk", "file cabinet"), synset="03337140"),
    Kind("kitchen cabinet", 3, casework.kitchen_unit, "row", KITCHEN_ROW, synset=_CABINET),
    Kind("bathroom vanity", 3, casework.kitchen_unit, "row", BATHROOM_ROW, synset=_CABINET),
    Kind("cabinets", 3, casework.wall_unit, "above", (*KITCHEN_ROW, "desk"), (1.25, 1.55), synset=_CABINET),
)
_BEDS = (
    Kind("bed", 4, beds.bed, "row", synset=_BED, sag_m=0.008),
    Kind("bunk bed", 4, beds.bunk_bed, "row", synset=_BED),
)

CATEGORIES = (
    Category("Bed", "bed", _BEDS),
    Category("Table", "table", _TABLES),
    Category("StorageFurniture", "storage_furniture", _STORAGE),
    Category(
        "Dishwasher",
        "dishwasher",
        (Kind("dishwasher", 38, household.dishwasher, "row", KITCHEN_ROW, synset="03207941"),),
    ),
    Category("Chair", "chair", _CHAIRS),
    Category("TrashCan", "trash_can", (Kind("trash can", 39, household.trash_can, "loose", synset="02747177"),)),
    Category("Display", "display", (Kind("monitor", 40, household.display, "top", synset="03211117"),)),
    Category("Microwave", "microwave", (Kind("microwave", 40, household.microwave, "top", synset="03761084"),)),
    Category("Lamp", "lamp", (Kind("lamp", 35, household.lamp, "top", synset="03636649"),)),
    Category("Laptop", "laptop", (Kind("laptop", 40, household.laptop, "top", synset="03642806"),)),
    Category("Keyboard", "keyboard", (Kind("keyboard", 40, household.keyboard, "top", synset="03085013"),)),
    Category("Vase", "pot", (Kind("plant", 40, household.pot, "top", synset="03991062"),)),
    Category("Bag", "bag", (Kind("backpack", 40, household.bag, "loose", synset="02773838"),)),
)
KINDS = {kind.label: (category, kind) for category in CATEGORIES for kind in category.kinds}
