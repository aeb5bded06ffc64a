import pytest
import torch
import torch.nn.functional as F

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.labels.paper_classes import paper_taxonomy
from scan2part_training.data.tree import Tree
from scan2part_training.engines import open_engine
from scan2part_training.engines.interface import SIDES
from scan2part_training.engines.keys import key_coords, sort_voxels
from scan2part_training.engines.torch_engine import CpuGrid, TorchGrid
from scan2part_training.networks import UNet
from scan2part_training.voxels.segmenter import Method, Segmenter
from tests.training.scenes import assert_near, scattered

SIDE = 16


def dense_conv(x, weight, kind, source, target, side):
    """torch's dense convolution, read at the target's voxels."""

    def cells(coords, side):
        return coords[:, 0], *(coords[:, 1:].flip(1) + side // 2).T  # as (z, y, x), so that x runs fastest

    down, up, k = kind == "down", kind == "up", SIDES[kind]
    volume = x.new_zeros(3, *[side >> up] * 3, x.shape[1]).index_put(cells(source, side >> up), x).movedim(4, 1)
    cube = weight.view(k, k, k, *weight.shape[1:])
    if up:
        volume = F.conv_transpose3d(volume, cube.permute(3, 4, 0, 1, 2), stride=2)
    else:
        volume = F.conv3d(volume, cube.permute(4, 3, 0, 1, 2), stride=1 + down, padding=(k - 1) // 2)
    return volume.movedim(1, 4)[cells(target, side >> down)]


INPUTS = {
    "round the origin": lambda: scattered(SIDE),
    "one voxel": lambda: torch.tensor([[0, -1, -3, 2]]),
    "an empty scan between two": lambda: scattered(SIDE, 0.05) * torch.tensor([2, 1, 1, 1]),
}


@pytest.mark.parametrize("grid_type", [CpuGrid, TorchGrid])
@pytest.mark.parametrize("voxels", INPUTS)
@pytest.mark.parametrize(
    ("kind", "level", "channels"),
    [
        ("wide", 0, (3, 16)),
        ("same", 0, (9, 48)),
        ("same", 1, (32, 5)),
        ("same", 2, (16, 32)),
        ("down", 0, (4, 32)),
        ("down", 1, (7, 16)),
        ("up", 0, (32, 20)),
        ("up", 1, (16, 64)),
    ],
)
def test_convolution_and_its_gradients_are_those_of_a_dense_one(grid_type, voxels, kind, level, channels):
    coords = INPUTS[voxels]()
    keys, _, sizes = sort_voxels(coords, 3)

    def in_grid_order(level):
        cells = (coords // torch.tensor([1, *[2**level] * 3])).unique(dim=0)
        return cells[sort_voxels(cells * torch.tensor([1, *[2**level] * 3]), 3)[1]]

    source, target = in_grid_order(level + (kind == "up")), in_grid_order(level + (kind == "down"))
    x = torch.randn(len(source), channels[0], dtype=torch.float64, requires_grad=True)
    weight = torch.randn(SIDES[kind] ** 3, *channels, dtype=torch.float64, requires_grad=True)
    dy = torch.randn(len(target), channels[1], dtype=torch.float64)
    want = dense_conv(x, weight, kind, source, target, SIDE >> level)
    want = [want, *torch.autograd.grad(want, [x, weight], dy)]
    for dtype, threads, limit in (torch.float64, 1, 1e-12), (torch.float32, 2, 1e-5):
        torch.set_num_threads(threads)
        y = grid_type(keys, sizes).conv(x.to(dtype), weight.to(dtype), kind, level)
        assert_near([y, *torch.autograd.grad(y, [x, weight], dy.to(dtype))], want, limit)
        assert torch.get_num_threads() == threads


@pytest.mark.parametrize("depth", [2, 5, 7])
def test_keys_stand_for_their_voxels_out_to_the_limit(depth):
    coords = torch.cat([torch.randint(-32000, 32001, (200, 4)), torch.tensor([[32000] * 4, [0, *[-32000] * 3]])])
    coords[:, 0].abs_()
    keys, order, counts = sort_voxels(coords, depth)
    assert torch.equal(key_coords(keys, depth), coords[order])
    scales = [torch.tensor([1, *[2**level] * 3]) for level in range(depth)]
    assert counts == tuple(len((coords // scale).unique(dim=0)) for scale in scales)


@pytest.mark.parametrize(
    ("coords", "message"),
    [
        ([[0, 1, 2, 3], [0, 1, 2, 3]], "repeat"),
        ([[0, 0, 40000, 0]], "within 32,000"),
        ([[-1, 0, 0, 0]], "numbered 0"),
        ([], "at least one voxel"),
    ],
)
def test_voxels_that_have_no_key_are_refused(coords, message):
    with pytest.raises(Scan2PartError, match=message):
        sort_voxels(torch.tensor(coords), 5)


@pytest.mark.parametrize(("channels", "parameters"), [(1, 37_846_080), (4, 37_848_672)])
def test_res16unet34c_has_the_published_parameter_count(channels, parameters):
    model = Segmenter(UNet(channels), Tree.of(paper_taxonomy([]), "objects"), Method((1, 1, 1)))
    assert sum(p.numel() for p in model.backbone.parameters()) == parameters
    assert sum(p.numel() for p in model.classifier.parameters()) == 32 * (13 + 36 + 79)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_without_a_gpu_the_default_is_torch_and_the_rest_say_what_they_need():
    assert open_engine().name == "torch"
    for choice, message in (("triton", "auto"), "NVIDIA"), (("torch", "cuda"), "no GPU"), (("spconv", "cpu"), "choose"):
        with pytest.raises(Scan2PartError, match=message):
            open_engine(*choice)
