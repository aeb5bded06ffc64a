"""The classes of the benchmarks."""

S3DIS = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door"),
    *("table", "chair", "sofa", "bookcase", "board", "clutter"),
)

SCANNET = {
    **{1: "wall", 2: "floor", 3: "cabinet", 4: "bed", 5: "chair", 6: "sofa", 7: "table", 8: "door", 9: "window"},
    **{10: "bookshelf", 11: "picture", 12: "counter", 14: "desk", 16: "curtain", 24: "refrigerator"},
    **{28: "shower curtain", 33: "toilet", 34: "sink", 36: "bathtub", 39: "otherfurniture"},
}
"""By NYU40 id."""

PARTNET_LEVELS = {
    **dict.fromkeys(["Bed", "Chair", "Dishwasher", "Door", "Lamp", "Microwave", "Refrigerator"], (1, 2, 3)),
    **dict.fromkeys(["StorageFurniture", "Table"], (1, 2, 3)),
    **dict.fromkeys(["Bottle", "Clock", "Display", "Earphone", "Faucet", "Knife", "TrashCan", "Vase"], (1, 3)),
    **dict.fromkeys(["Bag", "Bowl", "Hat", "Keyboard", "Laptop", "Mug", "Scissors"], (1,)),
}
PAPER_CATEGORIES = ("Chair", "StorageFurniture", "Table", "Lamp", "Vase")
"""Those of PartNet that the IAM paper reports."""


def partnet_category(name: object) -> object:
    """PartNet's own spelling of a category that is written in any letter case; anything else as it is."""
    return next((known for known in PARTNET_LEVELS if known.lower() == str(name).strip().lower()), name)
