"""Which of PartNet's categories an object belongs to, and what its name tells of its parts and its place."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np


class Kind(NamedTuple):
    category: str
    part: str = ""  # a part that such an object usually has
    lacks: bool = False  # or usually lacks

    def suits(self, shares: np.ndarray) -> np.ndarray:
        """Which shapes suit it, given the share of each one's surface that is its `part`."""
        return (shares > 0.03) != self.lacks


_NAMES = {
    Kind("Bag"): "bag, backpack, purse, handbag",
    Kind("Bed"): "bed, bunk bed, loft bed, sofa bed",
    Kind("Bottle"): "bottle",
    Kind("Bowl"): "bowl",
    Kind("Chair"): "chair, armchair, seat, recliner, couch, sofa, loveseat, futon",
    Kind("Chair", "chair_back", lacks=True): "stool",
    Kind("Clock"): "clock",
    Kind("Dishwasher"): "dishwasher",
    Kind("Display"): "display, monitor, tv, television",
    Kind("Door"): "door",
    Kind("Earphone"): "earphone, headphone",
    Kind("Faucet"): "faucet",
    Kind("Hat"): "hat",
    Kind("Keyboard"): "keyboard",
    Kind("Knife"): "knife",
    Kind("Lamp"): "lamp",
    Kind("Laptop"): "laptop",
    Kind("Microwave"): "microwave",
    Kind("Mug"): "mug, cup",
    Kind("Refrigerator"): "refrigerator, refridgerator, fridge",
    Kind("Scissors"): "scissors",
    Kind("StorageFurniture"): "storage furniture, storagefurniture, tv stand, vanity, sideboard",
    Kind("StorageFurniture", "cabinet_door"): "cabinet, cupboard, wardrobe, wardrobe closet, armoire, locker",
    Kind("StorageFurniture", "drawer"): "dresser, drawer, file cabinet, filing cabinet, nightstand, night stand",
    Kind("StorageFurniture", "shelf"): "shelf, shelves, bookshelf, bookshelves, bookcase",
    Kind("Table"): "table, desk",
    Kind("TrashCan"): "trash can, trashcan, trash bin, recycling bin, compost bin, garbage can, wastebasket",
    Kind("Vase"): "vase, plant, flowerpot, flower pot",
}
_BY_NAME = {name: kind for kind, names in _NAMES.items() for name in names.split(", ")}
_NYU40 = {
    **{3: "cabinet", 4: "bed", 5: "chair", 6: "sofa", 7: "table", 10: "bookshelf", 14: "desk"},
    **{15: "shelves", 17: "dresser", 24: "refrigerator", 25: "television", 32: "nightstand", 35: "lamp", 37: "bag"},
}
# These end in a name above, and are something else.
_OTHERS = ("stack of chairs", "step stool", "toilet seat", "trash bag", "garbage bag", "paper bag", "plastic bag")

CATEGORIES = sorted({kind.category for kind in _NAMES})
FURNITURE = {*CATEGORIES} - {"Bottle", "Bowl", "Door", "Earphone", "Faucet", "Hat", "Knife", "Mug", "Scissors"}
"""What is retrieved in ScanNet. Its scans show the others too coarsely, or as part of the building."""
ON_THE_FLOOR = ("Bed", "Chair", "Dishwasher", "Refrigerator", "Table")
BACK_TO_THE_WALL = ("Bed", "Dishwasher", "Display", "Microwave", "Refrigerator", "StorageFurniture")


@cache
def kind_of(name: str, nyu40: int = 0) -> Kind | None:
    """By the last words of a name, such as "Office_Chairs"; or else by the NYU40 class. None if it is no furniture."""
    words = re.findall("[a-z]+", name.lower())
    for first in range(len(words)):
        ending = " ".join(words[first:])
        if ending in _OTHERS:
            return None
        if kind := _BY_NAME.get(ending) or _BY_NAME.get(ending.removesuffix("s")):
            return kind
    return _BY_NAME.get(_NYU40.get(nyu40, ""))
