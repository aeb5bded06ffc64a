"""The five protocols, written the slow and obvious way. They share no code with the product.

Where the sample data is present, `test_golden.py` also holds these to what each benchmark's own scorer gave.
"""

from collections import Counter
from fractions import Fraction

import numpy as np

from tests.protocols import direct
from tests.protocols.cases import scenes


def score(protocol, arrays):
    """The protocol's means. None is undefined."""
    means = _SCORERS[protocol](arrays)
    return {key: None if np.isnan(value) else float(value) for key, value in means.items()}


def _divide(above, below):
    return above / below if below else np.nan


def _iou(first, second):
    return _divide((first & second).sum(), (first | second).sum())


def _mean_of_defined(values):
    defined = [value for value in values if not np.isnan(value)]
    return _divide(sum(defined), len(defined))


def _pooled(arrays, *keys):
    return [np.concatenate(column) for column in zip(*scenes(arrays, *keys), strict=True)]


def _class_ious(truth, predicted, classes):
    scored = np.isin(truth, classes)
    return [_iou(truth[scored] == label, predicted[scored] == label) for label in classes]


def _scannet_semantic(arrays):
    return {"miou": _mean_of_defined(_class_ious(*_pooled(arrays, "gt", "pred"), [1, 2, *direct.CLASSES]))}


def _scannet_instance(arrays):
    return direct.score(scenes(arrays, "gt", "masks", "labels", "scores"))


def _partnet_semantic(arrays):
    classes = list(range(1, int(arrays["num_classes"]) + 1))
    by_shape = [_mean_of_defined(_class_ious(*shape, classes)) for shape in scenes(arrays, "gt", "pred")]
    pooled = _class_ious(*_pooled(arrays, "gt", "pred"), classes)
    return {"part_miou": np.mean(pooled), "shape_miou": _mean_of_defined(by_shape)}


def _masks_of_class(label, labels, instances, none=None):
    masks = [instances == one for one in np.unique(instances) if one != none]
    return [mask for mask in masks if np.bincount(labels[mask]).argmax() == label]


def _s3dis(arrays):
    truth, predicted = _pooled(arrays, "gt_sem", "pred_sem")
    rows = []
    for label in range(13):
        coverage, weighted, hits, wanted = [], [], [], 0
        for true_labels, true_ids, labels, ids in scenes(arrays, "gt_sem", "gt_ins", "pred_sem", "pred_ins"):
            true, found = _masks_of_class(label, true_labels, true_ids), _masks_of_class(label, labels, ids, none=-1)
            if best := [max((_iou(one, other) for other in found), default=0) for one in true]:
                coverage.append(np.mean(best))
                weighted.append(np.average(best, weights=[one.sum() for one in true]))
            hits += [any(_iou(one, other) >= 0.5 for other in true) for one in found]
            wanted += len(true)
        recall = _divide((predicted[truth == label] == label).sum(), (truth == label).sum())
        instance_row = [_divide(sum(hits), len(hits)), _divide(sum(hits), wanted)]
        class_row = [recall, _iou(truth == label, predicted == label)]
        rows.append([_mean_of_defined(coverage), _mean_of_defined(weighted), *instance_row, *class_row])
    means = zip(["mcov", "mwcov", "mprec", "mrec", "macc", "miou"], np.mean(rows, axis=0), strict=True)
    return dict(means) | {"oacc": (truth == predicted).mean()}


def _partnet_instance(arrays):
    outcomes, wanted = [], Counter()
    for truth, true_labels, masks, labels, scores in scenes(arrays, "gt_ins", "gt_labels", "masks", "labels", "scores"):
        wanted.update(true_labels.tolist())
        free = set(range(len(true_labels)))
        for row in sorted(range(len(masks)), key=lambda row: -scores[row]):
            mask = masks[row] & (truth >= 0)
            matches = [one for one in free if true_labels[one] == labels[row] and _iou(mask, truth == one) > 0.5]
            free -= set(matches)
            outcomes.append((labels[row], scores[row], bool(matches)))
    outcomes.sort(key=lambda outcome: -outcome[1])
    return {"map": np.mean([_ap([hit for own, _, hit in outcomes if own == label], wanted[label]) for label in wanted])}


def _ap(hits, wanted):
    curve = [(Fraction(sum(hits[:taken]), wanted), np.mean(hits[:taken])) for taken in range(1, len(hits) + 1)]
    curve = [(0, 1), *curve] if hits else []
    best = [max((p for recall, p in curve if recall >= Fraction(step, 100)), default=0) for step in range(101)]
    return np.mean(best)


_SCORERS = {
    "scannet-semantic": _scannet_semantic,
    "scannet-instance": _scannet_instance,
    "s3dis": _s3dis,
    "partnet-semantic": _partnet_semantic,
    "partnet-instance": _partnet_instance,
}
