"""A case is arrays whose names end in their scene's number, as the golden files hold them."""

from scan2part_training.protocols import partnet, s3dis, scannet
from scan2part_training.protocols.masks import Masks

PROTOCOLS = ["scannet-semantic", "scannet-instance", "s3dis", "partnet-instance", "partnet-semantic"]


def scenes(arrays, *keys):
    return [[arrays[f"{key}_{scene}"] for key in keys] for scene in range(int(arrays["num_scenes"]))]


def score_arrays(protocol, arrays):
    if protocol == "scannet-semantic":
        return scannet.semantic(scenes(arrays, "gt", "pred"))
    if protocol == "partnet-semantic":
        return partnet.semantic(scenes(arrays, "gt", "pred"), int(arrays["num_classes"]))
    if protocol == "s3dis":
        rooms = scenes(arrays, "gt_sem", "gt_ins", "pred_sem", "pred_ins")
        return s3dis.score((room[:2], room[2:]) for room in rooms)
    masks = [Masks.of_table(*scene) for scene in scenes(arrays, "masks", "labels", "scores")]
    if protocol == "scannet-instance":
        return scannet.instance((truth, found) for [truth], found in zip(scenes(arrays, "gt"), masks, strict=True))
    truths = scenes(arrays, "gt_ins", "gt_labels")
    return partnet.instance(
        ((*truth, found) for truth, found in zip(truths, masks, strict=True)), int(arrays["num_classes"])
    )
