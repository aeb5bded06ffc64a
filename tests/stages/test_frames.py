"""`geometry = "frames"`, on a simulated room."""

import numpy as np
import pytest

from scan2part_core.base.errors import InputErrors
from scan2part_core.config.home import Home
from scan2part_core.simulate import simulate
from scan2part_core.upkeep.verify import verify
from tests import oracle, tiny


def test_fused_distances_agree_with_the_meshs(tmp_path):
    home = Home.at(tmp_path)
    home.create()
    simulate(home.path / "sources", scenes=1, workers=1)
    meshed = tiny.build(home)[1]
    home.update("voxels", geometry="frames")
    build, fused = tiny.build(home)
    [(scene, survey)] = build.result("voxels").surveys.items()
    assert survey.meta["lost_frames"] == 1
    for size_cm in 5, 2:
        a, b = (dataset.voxels(scene, size_cm).view("scene") for dataset in (meshed, fused))
        _, in_a, in_b = np.intersect1d(oracle.pack(a.coords), oracle.pack(b.coords), return_indices=True)
        agreeing = (np.abs(a.sdf[in_a] - b.sdf[in_b]) <= size_cm / 200).sum() / (len(a) + len(b) - len(in_a))
        print(size_cm, agreeing)
        assert 0.9 <= agreeing < 1  # of the voxels that either observes
        assert (a.part[in_a] == b.part[in_b]).mean() > 0.97
        assert np.abs(a.rgb[in_a].astype(int) - b.rgb[in_b]).mean() < 5

    frames = next(home.path.rglob("*.sens"))
    frames.write_bytes(frames.read_bytes()[:100_000])
    assert [(fault.file, fault.cause) for fault in verify(home).faults] == [(str(frames), "it is cut off")]
    frames.unlink()
    with pytest.raises(InputErrors, match="own script"):
        tiny.build(home)
