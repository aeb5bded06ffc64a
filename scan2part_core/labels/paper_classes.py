"""The 13, 36 and 79 classes of the Scan2Part paper's tables, which do not follow from its own pruning rule.

Its authors name a class by its category and the name at that depth of the unpruned path, or the last name of a
shorter path. A few level-3 names therefore cover several nodes. The names are those of PartNet's
`result.json`, before its makers merged them: `Table/desk` and `Lamp/floor_lamp` exist only there.
"""

from collections.abc import Iterable

from scan2part_core.labels.taxonomy import Taxonomy, lineage

_LEVEL_2 = {
    "Bag": "hand_or_shoulder_bag luggage paper_bag",
    "Bed": "bunk_bed loft_bed regular_bed",
    "Chair": "chair_arm chair_back chair_base chair_head chair_seat",
    "Dishwasher": "base body",
    "Display": "base display_screen",
    "Keyboard": "frame key",
    "Lamp": "floor_lamp table_lamp",
    "Laptop": "base_side screen_side",
    "Microwave": "base body",
    "StorageFurniture": "cabinet chest",
    "Table": "desk game_table regular_table",
    "TrashCan": "base container cover other outside_frame",
    "Vase": "base body containing_things",
}
_LEVEL_3 = {
    "Bag": "bag_body handle shoulder_strap",
    "Bed": "bed_unit furniture ladder",
    "Bowl": "container",
    "Chair": (
        "arm_connector arm_holistic_frame arm_horizontal_bar arm_slant_bar arm_sofa_style "
        "arm_vertical_bar arm_writing_table armrest_hard_surface armrest_soft_surface "
        "back_connector back_frame back_support back_surface foot_base headrest other "
        "pedestal_base pillow regular_leg_base seat_frame seat_support seat_surface star_leg_base "
        "surface_base"
    ),
    "Clock": "clock_body",
    "Dishwasher": "door frame surface_base",
    "Display": "foot_base frame screen surface_base",
    "Keyboard": "frame key",
    "Lamp": "lamp_base lamp_body lamp_unit",
    "Laptop": "base_frame keyboard screen screen_frame",
    "Microwave": "door frame side_controls",
    "StorageFurniture": (
        "cabinet_base cabinet_door cabinet_frame chest_base countertop drawer mirror object shelf sink"
    ),
    "Table": "drawer_base foosball_table hutch table_base tabletop",
    "TrashCan": (
        "container_basket container_bottom container_box container_handle container_neck "
        "cover_frame cover_lid frame_holistic frame_vertical_bar other_leaf wheel_base"
    ),
    "Vase": "container plant",
}


def paper_taxonomy(paths: Iterable[str]) -> Taxonomy:
    """The paper's classes for parts with these original paths. Every class is listed, whether or not a part has it."""
    nodes = [list(lineage(path)) for path in sorted(paths)]
    levels = [{category: category for category in _LEVEL_2}]
    for depth, listed in (2, _LEVEL_2), (3, _LEVEL_3):
        classes = {f"{category}/{name}" for category, names in listed.items() for name in names.split()}
        named = {line[:depth][-1]: f"{line[0]}/{line[:depth][-1].rpartition('/')[2]}" for line in nodes}
        level = {node: name for node, name in named.items() if name in classes}
        levels.append(level | {f"/{name}": name for name in sorted(classes - set(level.values()))})  # no path starts so
    return Taxonomy(levels, "original_path")
