"""The five protocols against plain reference scorers, and both against what the benchmarks' own scorers gave."""

import json

import numpy as np
import pytest

from tests.protocols import reference
from tests.protocols.cases import PROTOCOLS, generate, score_arrays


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
        plain = reference.score(protocol, dict(arrays))
    assert plain == pytest.approx({key: expected[key] for key in plain}, abs=1e-6)
    assert found["classes"] == expected["classes"]
    assert flat(found) == pytest.approx(flat(expected), abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_generated_case(protocol, seed):
    arrays = generate(protocol, seed)
    expected = reference.score(protocol, arrays)
    assert score_arrays(protocol, arrays).means == pytest.approx(expected, abs=1e-9)
    assert any(0 < value < 1 for value in expected.values() if value is not None)
