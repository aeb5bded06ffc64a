"""The five protocols against what the benchmarks' own scorers gave."""

import json

import numpy as np
import pytest

from tests.protocols.cases import PROTOCOLS, score_arrays


def flat(metrics):
    means = {key: value for key, value in metrics.items() if key not in ("classes", "per_class")}
    return means | {(key, at): value for key, values in metrics["per_class"].items() for at, value in enumerate(values)}


@pytest.mark.parametrize("case", range(5))
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_golden_case(samples, protocol, case):
    stem = samples / "metrics" / protocol / f"case_{case}"
    expected = json.loads(stem.with_suffix(".json").read_text())
    with np.load(stem.with_suffix(".npz")) as arrays:
        found = score_arrays(protocol, arrays).as_json()
    assert found["classes"] == expected["classes"]
    assert flat(found) == pytest.approx(flat(expected), abs=1e-6)
