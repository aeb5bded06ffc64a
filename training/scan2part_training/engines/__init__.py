"""Sparse convolution: one interface, three engines."""

from importlib.util import find_spec

import torch

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.engines.interface import Engine, Grid

__all__ = ["Engine", "Grid", "open_engine"]


def open_engine(name: str = "auto", device: str = "auto") -> Engine:
    """`triton`, `torch` or `minkowski`, on `cuda` or `cpu`; `auto` takes the fastest that runs here."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        raise Scan2PartError('device = "cuda" is set, but torch finds no GPU. Remove the setting to use the CPU.')
    triton_runs = device == "cuda" and torch.cuda.get_device_capability() >= (8, 0) and find_spec("triton") is not None
    if name == "auto":
        name = "triton" if triton_runs else "torch"

    if name == "torch":
        from scan2part_training.engines.torch_engine import TorchEngine

        return TorchEngine(torch.device(device))
    if name == "triton":
        if not triton_runs:
            raise Scan2PartError(
                "The triton engine needs the triton package and an NVIDIA GPU from Ampere on. "
                'Set engine = "torch", which runs anywhere with the same weights.'
            )
        from scan2part_training.engines.triton_engine import TritonEngine

        return TritonEngine(torch.device(device), torch.bfloat16)
    if name == "minkowski":
        if find_spec("MinkowskiEngine") is None:
            raise Scan2PartError(
                'MinkowskiEngine is not installed. Set engine = "torch", which gives the same results, '
                "or build it as docs/gpu.md describes."
            )
        from scan2part_training.engines.minkowski_engine import MinkowskiEngine

        return MinkowskiEngine(torch.device(device))
    raise Scan2PartError(f"There is no engine {name!r}: choose triton, torch or minkowski.")
