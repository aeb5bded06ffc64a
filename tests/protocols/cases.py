"""A case is arrays whose names end in their scene's number, generated from a seed or read from a golden file."""

import numpy as np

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


def generate(protocol, seed):
    """Three scenes, of which the last has no predicted mask. Odd seeds leave some classes out."""
    rng = np.random.default_rng([PROTOCOLS.index(protocol), seed])
    arrays = {"num_scenes": np.array(3)} | ({"num_classes": np.array(6)} if "partnet" in protocol else {})
    for number in range(3):
        scene = _scene(protocol, rng, lacking=2 * (seed % 2), masks=0 if number == 2 else 45)
        arrays |= {f"{key}_{number}": values for key, values in scene.items()}
    return arrays


def _scene(protocol, rng, lacking, masks):
    """Instances are runs of points. Sizes and overlaps fall on the protocols' limits, and confidences tie."""
    sizes = rng.choice([40, 99, 100, 200, 400], 30)
    starts, instance = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
    classes = {"scannet": [0, 1, 2, 13, 40, 3, 5, 7, 39], "s3dis": range(13), "partnet": range(7)}[
        protocol.split("-")[0]
    ]
    classes = np.array(classes[: len(classes) - lacking])
    labels = rng.permutation(np.resize(classes, len(sizes)))
    guessed = np.where(rng.random(len(sizes)) < 0.8, labels, rng.choice(classes, len(sizes)))
    shifted = np.roll(instance, rng.choice([0, 20, 50]))
    noisy = np.where(rng.random(len(instance)) < 0.9, guessed[shifted], rng.choice(classes, len(instance)))

    chosen, index = rng.integers(len(sizes), size=masks), np.arange(len(instance))
    ends = starts[chosen] + sizes[chosen] * rng.choice([0, 0.25, 0.5, 0.75, 1, 1, 1.2, 2], masks)
    found = {"masks": (index >= starts[chosen, None]) & (index < ends[:, None]), "scores": rng.random(masks).round(1)}
    match protocol:
        case "scannet-semantic":
            return {"gt": labels[instance], "pred": noisy}
        case "partnet-semantic":
            return {"gt": labels[instance], "pred": noisy.clip(1)}
        case "scannet-instance":
            ids = np.where(labels > 0, 1000 * labels + np.arange(1, len(sizes) + 1), 0)
            return found | {"gt": ids[instance], "labels": guessed[chosen]}
        case "partnet-instance":  # class 0 stands for "other"
            ids = np.where(labels > 0, (labels > 0).cumsum() - 1, -1)
            return found | {
                "gt_ins": ids[instance],
                "gt_labels": labels[labels > 0] - 1,
                "labels": guessed[chosen].clip(1) - 1,
            }
    merged_or_missed = np.arange(len(sizes)) - rng.choice([0, 0, 0, 0, 1, len(sizes)], len(sizes))
    return {
        "gt_sem": labels[instance],
        "gt_ins": 7 * instance,
        "pred_sem": noisy,
        "pred_ins": merged_or_missed.clip(-1)[shifted],
    }
