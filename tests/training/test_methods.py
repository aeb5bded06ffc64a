"""Each way to use the tree, each kind of instance head and each network."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from scan2part_training.batches import collate
from scan2part_training.data.cache import SampleCache
from scan2part_training.data.sample import Sample
from scan2part_training.data.scans import ScanSet
from scan2part_training.data.statistics import Statistics
from scan2part_training.engines.torch_engine import TorchEngine
from scan2part_training.loop import Schedule, fit
from scan2part_training.networks import UNet
from scan2part_training.networks.adapter import OwnBackbone
from scan2part_training.networks.dense import DenseUNet
from scan2part_training.networks.sparseconvnet import SparseConvNet
from scan2part_training.networks.unet import UNetShape
from scan2part_training.scoring.evaluator import BenchmarkEvaluator
from scan2part_training.voxels import augment
from scan2part_training.voxels.hierarchy import Classifier
from scan2part_training.voxels.instances import climb_to_peaks
from scan2part_training.voxels.segmentation import Batching, Segmentation
from scan2part_training.voxels.segmenter import Method, Segmenter
from tests import tiny
from tests.training.scenes import CPU, TREE, sample

EVEN = (1, 1, 1)


def decoded(hierarchy, *probs):
    logits = {level: torch.tensor([values]).log() for level, values in zip("123", probs, strict=True)}
    return Classifier(1, TREE, EVEN, hierarchy), logits


@pytest.mark.parametrize(
    ("hierarchy", "want"), [("flat", [0, 3, 0]), ("top-down", [0, 1, 1]), ("bottom-up", [1, 0, 0]), ("tree", [1, 3, 3])]
)
def test_decoding_worked_by_hand(hierarchy, want):
    classifier, logits = decoded(hierarchy, [0.6, 0.4], [0.05, 0.15, 0.1, 0.7], [0.4, 0.05, 0.25, 0.3])
    assert classifier.decode(logits).tolist() == [want]


def test_only_the_authors_top_down_score_is_told_the_true_parent():
    classifier, logits = decoded("top-down", [0.6, 0.4], [0.05, 0.15, 0.1, 0.7], [0.4, 0.05, 0.25, 0.3])
    assert classifier.descend(logits, torch.tensor([[1, 2, 2]])).tolist() == [[0, 3, 2]]


@pytest.mark.parametrize(("rotations", "weights"), [(1, [1, 0]), (2, [1 / 2, -1 / 2]), (4, [0, 0])])
def test_logits_are_averaged_over_quarter_turns(rotations, weights):
    class Eastward(torch.nn.Module):
        out_channels = 2

        def forward(self, coords, features):
            x = coords[:, 1].float()
            return torch.stack([x - x.mean(), torch.ones(len(x))], 1)

    model, scan = Segmenter(OwnBackbone(Eastward()), TREE, Method((1, 0, 0), test_rotations=rotations)), sample(0)
    model.classifier.levels[0].weight.data = torch.tensor([[0, 0.7], [1.0, 0]])  # class 1 where the feature is over 0.7
    ground = scan.coords[:, :2] - scan.coords[:, :2].mean(axis=0)
    labels = model.eval().label(collate([scan]), TorchEngine(CPU)).labels["1"]
    assert labels.tolist() == (ground @ weights > 0.7).tolist()


def test_the_baselines_have_their_published_sizes():
    assert sum(p.numel() for p in SparseConvNet(4).parameters()) == 10_745_280 + 864 * 4
    with torch.device("meta"):
        assert [block.layers[0][0].out_channels for block in DenseUNet(1).down] == [32, 64, 128, 256, 512]


def test_the_dense_network_labels_each_cube_on_its_own():
    network, coords = DenseUNet(1, 4, (8, 16)), torch.tensor([[0.0, 0, 0], [1, 2, 3], [3, 3, 0]])
    x = torch.randn(3, 1)
    many = torch.cat([coords + torch.tensor([4 * cube - 9, 5, 0]) for cube in range(6)] + [coords])
    together = network(x.repeat(7, 1), torch.arange(21) // 18, many)
    torch.testing.assert_close(together, network(x, torch.zeros(3, dtype=torch.int64), coords).repeat(7, 1))


def test_votes_that_a_thin_bridge_joins_stay_two_clusters():
    rng = np.random.default_rng(0)
    blobs = [rng.normal(0, 0.15, (80, 3)) + np.array([x, 0, 0]) for x in (0, 3)]
    ids = climb_to_peaks(np.vstack([*blobs, np.linspace([0, 0, 0], [3, 0, 0], 12)]))
    assert len(set(ids[:80])) == len(set(ids[80:160])) == 1
    assert len(set(ids)) == 2


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """Two chairs and a table, at 10 cm."""
    home = tiny.make_home(tmp_path_factory.mktemp("room"), tiny.SCENES[:1], (tiny.CHAIR, tiny.TABLE, tiny.CHAIR))
    home.update("voxels", sizes_cm=[10])
    return ScanSet(tiny.build(home)[1], size_cm=10, colour=True)


def unet():
    return UNet(4, UNetShape(16, widths=(32, 32, 32, 32), blocks=(1, 1, 1, 1)))


METHODS = {
    "multi-task": (unet, Method((0.7, 0.2, 0.1))),
    "flat": (unet, Method((0, 0, 1))),
    "top-down": (unet, Method(EVEN, "top-down")),
    "bottom-up": (unet, Method((0, 0, 1), "bottom-up")),
    "embedding": (unet, Method(EVEN, instances="embedding", size_cm=10)),
    "tuned": (unet, Method(EVEN, "tree", "offsets", balance=0.5, lovasz=1, size_cm=10)),
    "sparseconvnet": (lambda: SparseConvNet(4, (32, 32, 32)), Method(EVEN)),
    "dense": (lambda: DenseUNet(4, 12, (16, 16)), Method(EVEN)),
}


@pytest.mark.parametrize("name", METHODS)
def test_each_method_overfits_one_room(name, room):
    (backbone, method), truth, engine = METHODS[name], room[0], TorchEngine(CPU)
    model = Segmenter(backbone(), room.tree, method)
    train = SampleCache([truth])
    task = Segmentation(model, engine, train, Statistics(train, room.tree.sizes), SampleCache([]), Batching(10_000))
    fit(task, Schedule(100 if method.instances != "none" else 60, 0.02, one_cycle=True))
    evaluator = BenchmarkEvaluator(room)
    evaluator.add(truth, model.eval().label(collate([truth]), engine))
    scores = evaluator.scores()
    assert min(scores.miou.values()) > 0.95
    assert scores.agreement > 0.98
    if method.instances != "none":
        assert scores.instances["1"].true_instances == [2, 1]
        assert min(scores.ap50.values()) > 0.95


def slab():
    """Two voxels thick, with its x as a feature and the sign of its y as its class and instance."""
    coords = np.argwhere(np.ones((30, 20, 2))).astype(np.int32) - np.int32([15, 10, 0])
    side = (coords[:, 1:2] >= 0).repeat(3, 1)
    return Sample(coords, coords[:, :1].astype(np.float32), side.astype(np.int16), side.astype(np.int32))


def test_resampling_carries_features_and_labels_and_leaves_no_holes():
    cos, sin = np.cos(0.5), np.sin(0.5)
    new_from_old = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ np.diag([1.2, 0.9, 1])
    moved = augment.resample(slab(), new_from_old, np.zeros(3))
    x, y, _ = np.linalg.solve(new_from_old, moved.coords.T)
    assert len(np.unique(moved.coords, axis=0)) == len(moved) == pytest.approx(1200 * 1.08, rel=0.03)
    assert np.abs(moved.features[:, 0] - x).mean() < 0.1
    clear = np.abs(y + 0.5) > 0.3
    assert np.array_equal(moved.labels[clear, 0], y[clear] > -0.5)


def test_mixed_samples_share_no_voxel_and_no_instance():
    first, second = slab(), sample(0, 16)
    both = augment.mix(first, replace(second, features=np.full((len(second), 1), 99, np.float32)))
    theirs = both.features[:, 0] == 99
    assert len(np.unique(both.coords, axis=0)) == len(both) < len(first) + len(second)
    assert (~theirs).sum() == len(first)
    assert not set(both.instances[theirs, 0]) & set(both.instances[~theirs, 0])


def test_a_cube_holds_every_voxel_within_it():
    cube = SampleCache([slab()]).crop_cube(0, 8, np.random.default_rng(0))
    sides = np.ptp(cube.coords, axis=0) + 1
    assert sides.max() == 8
    assert len(cube) == sides.prod()
