"""ScanNet's instance benchmark, the direct way: every mask against every true instance. The benchmark times it too."""

import numpy as np

CLASSES = [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 24, 28, 33, 34, 36, 39]
THRESHOLDS = [*np.arange(0.5, 0.95, 0.05), 0.25]


def read_scan(prediction_file, truth_file):
    lines = [line.split() for line in prediction_file.read_text().splitlines()]
    masks = [np.loadtxt(prediction_file.parent / path, np.int64) != 0 for path, _, _ in lines]
    return np.loadtxt(truth_file, np.int64), masks, [int(line[1]) for line in lines], [float(line[2]) for line in lines]


def score(scans):
    """Each scan is its true ids, masks, labels and confidences."""
    outcomes, wanted = {(label, t): [] for label in CLASSES for t in THRESHOLDS}, dict.fromkeys(CLASSES, 0)
    for truth, masks, labels, confidences in scans:
        void, ids = ~np.isin(truth // 1000, CLASSES), np.unique(truth)
        for label in CLASSES:
            instances = [truth == one for one in ids if one // 1000 == label]
            sizes = [np.count_nonzero(instance) for instance in instances]
            wanted[label] += sum(size >= 100 for size in sizes)
            found = []
            for mask, own, confidence in zip(masks, labels, confidences, strict=True):
                if own == label and (size := np.count_nonzero(mask)) >= 100:
                    common = [np.count_nonzero(mask & instance) for instance in instances]
                    ious = [both / (size + other - both) for both, other in zip(common, sizes, strict=True)]
                    on_small = sum(both for both, other in zip(common, sizes, strict=True) if other < 100)
                    found.append((confidence, ious, (np.count_nonzero(mask & void) + on_small) / size))
            for threshold in THRESHOLDS:
                outcomes[label, threshold] += _match(found, sizes, threshold)
    aps = np.array([[_area(outcomes[one, t], wanted[one]) for t in THRESHOLDS] for one in CLASSES if wanted[one]])
    return {"ap": aps[:, :-1].mean(), "ap50": aps[:, 0].mean(), "ap25": aps[:, -1].mean()}


def _match(found, sizes, threshold):
    outcomes, used = [], set()
    for column in (column for column, size in enumerate(sizes) if size >= 100):
        if rows := [row for row, (_, ious, _) in enumerate(found) if ious[column] > threshold and row not in used]:
            used.add(rows[0])
            *others, best = sorted(found[row][0] for row in rows)
            outcomes += [(best, True), *((confidence, False) for confidence in others)]
    return outcomes + [(confidence, False) for confidence, ious, ignored in found if max([ignored, *ious]) <= threshold]


def _area(outcomes, wanted):
    area, recall, precision = 0, 0, 1
    for least in sorted({confidence for confidence, _ in outcomes}, reverse=True):
        taken = [right for confidence, right in outcomes if confidence >= least]
        area += (sum(taken) / wanted - recall) * (sum(taken) / len(taken) + precision) / 2
        recall, precision = sum(taken) / wanted, sum(taken) / len(taken)
    return area


def random_scan(rng, points, instances, predictions):
    """Instances are runs of points, some void or small. A prediction is a stretched and shifted run."""
    ends = np.sort(rng.choice(np.arange(1, points), instances - 1, replace=False))
    starts, ends = np.r_[0, ends], np.r_[ends, points]
    classes = rng.choice([1, 40, *CLASSES[:6]], instances)
    truth, place = np.repeat(classes * 1000 + np.arange(1, instances + 1), ends - starts), np.arange(points)
    chosen = rng.integers(instances, size=predictions)
    lows, highs = [starts[chosen], ends[chosen]] + rng.normal(0, 0.3, (2, predictions)) * (ends - starts)[chosen]
    labels = np.where(rng.random(predictions) < 0.8, classes[chosen], rng.choice(CLASSES[:6], predictions))
    return truth, (place >= lows[:, None]) & (place < highs[:, None]), labels, rng.random(predictions).round(1)
