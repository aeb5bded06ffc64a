"""Our network on our engines against Res16UNet34C made of MinkowskiEngine's own layers. Run by `tests/parity/run`."""

import copy
import dataclasses

import pytest
import torch
from torch import nn

from scan2part_training.engines import open_engine
from scan2part_training.engines.keys import sort_voxels
from scan2part_training.engines.minkowski_engine import ME
from scan2part_training.networks import UNet, from_minkowski
from scan2part_training.networks.unet import RES16UNET34C

DOWN = [("conv1p1s2", 32, 2), ("conv2p2s2", 64, 3), ("conv3p4s2", 128, 4), ("conv4p8s2", 256, 6)]
UP = [("convtr4p16s2", 256, 128), ("convtr5p8s2", 128, 64), ("convtr6p4s2", 96, 32), ("convtr7p2s2", 96, 32)]


def blocks(width_in, width, count):
    from MinkowskiEngine.modules.resnet_block import BasicBlock

    shortcut = None
    if width_in != width:
        projection = ME.MinkowskiConvolution(width_in, width, 1, dimension=3)
        shortcut = nn.Sequential(projection, ME.MinkowskiBatchNorm(width, momentum=0.05))
    first = BasicBlock(width_in, width, downsample=shortcut, dimension=3)
    return nn.Sequential(first, *(BasicBlock(width, width, dimension=3) for _ in range(count - 1)))


class Native(nn.ModuleDict):
    """With the names that published checkpoints use."""

    def __init__(self, stem_side):
        super().__init__()
        self["conv0p1s1"] = ME.MinkowskiConvolution(4, 32, stem_side, dimension=3)
        self["bn0"], width_in = ME.MinkowskiBatchNorm(32, momentum=0.05), 32
        for i, (name, width, count) in enumerate(DOWN, 1):
            self[name] = ME.MinkowskiConvolution(width_in, width_in, 2, stride=2, dimension=3)
            self[f"bn{i}"] = ME.MinkowskiBatchNorm(width_in, momentum=0.05)
            self[f"block{i}"], width_in = blocks(width_in, width, count), width
        for i, (name, width, skip_width) in enumerate(UP, 4):
            self[name] = ME.MinkowskiConvolutionTranspose(width_in, width, 2, stride=2, dimension=3)
            self[f"bntr{i}"] = ME.MinkowskiBatchNorm(width, momentum=0.05)
            self[f"block{i + 1}"], width_in = blocks(width + skip_width, width, 2), width
        self["final"] = ME.MinkowskiConvolution(96, 32, 1, bias=True, dimension=3)

    def forward(self, x):
        relu = ME.MinkowskiReLU()
        x, skips = relu(self["bn0"](self["conv0p1s1"](x))), []
        for i, (name, *_) in enumerate(DOWN, 1):
            skips.append(x)
            x = self[f"block{i}"](relu(self[f"bn{i}"](self[name](x))))
        for i, (name, *_) in enumerate(UP, 4):
            x = self[f"block{i + 1}"](ME.cat(relu(self[f"bntr{i}"](self[name](x))), skips.pop()))
        return self["final"](x)


@pytest.mark.parametrize("engine", ["torch", "minkowski"])
@pytest.mark.parametrize(("stem_kind", "stem_side"), [("same", 3), ("wide", 5)])
def test_outputs_gradients_and_statistics_of_the_whole_network(engine, stem_kind, stem_side):
    torch.manual_seed(0)
    coords = (torch.rand(2, 36, 28, 10) < 0.15).nonzero() - torch.tensor([0, 17, 9, 3])
    coords = coords[torch.randperm(len(coords))].int().contiguous()
    x = torch.randn(len(coords), 4, dtype=torch.float64, requires_grad=True)
    dy = torch.randn(len(coords), 32, dtype=torch.float64)
    native = Native(stem_side).double()
    for name, parameter in native.named_parameters():
        if ".bn." in name:  # so that mixing two of them up would show
            parameter.data += 0.2 * torch.randn_like(parameter)
    ours = UNet(4, dataclasses.replace(RES16UNET34C, stem_kind=stem_kind)).double()
    ours.load_state_dict(from_minkowski(copy.deepcopy(native.state_dict())))
    keys, order, sizes = sort_voxels(coords, ours.depth)

    want, got = {}, {}
    for mode in "training", "evaluation":
        theirs = native.train(mode == "training")(ME.SparseTensor(x, coords))
        assert torch.equal(theirs.C, coords)
        grid = open_engine(engine, "cpu").grid(keys, sizes)
        want[mode], got[mode] = theirs.F, ours.train(mode == "training")(x[order], grid)[order.argsort()]
        if mode == "training":
            for results in want, got:
                results[mode].backward(dy)
                results["input gradient"], x.grad = x.grad, None
    want |= from_minkowski({name: parameter.grad for name, parameter in native.named_parameters()})
    got |= {name: parameter.grad for name, parameter in ours.named_parameters()}
    want |= {name: tensor for name, tensor in from_minkowski(native.state_dict()).items() if "running" in name}
    got |= {name: tensor for name, tensor in ours.state_dict().items() if "running" in name}

    assert got.keys() == want.keys()
    errors = {name: (got[name] - want[name]).abs().max().item() for name in want}
    worst = max(errors, key=errors.get)
    print(f"{len(errors)} tensors; the largest difference is {errors[worst]:.1e}, in {worst}")
    torch.testing.assert_close(got, want, rtol=0, atol=1e-8)
