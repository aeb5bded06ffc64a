"""The searches and the interpolation of PointNet++: in plain torch, in Numba and in Triton."""

from importlib.util import find_spec

import torch

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.engines.point_operators.plain import Operators

__all__ = ["Operators", "open_operators"]


def open_operators(engine: str, device: torch.device) -> Operators:
    """`auto` is Triton on a GPU and Numba on a CPU. `torch` runs anywhere, and gives the same results."""
    triton_runs = device.type == "cuda" and find_spec("triton") is not None
    if engine == "triton" and not triton_runs:
        raise Scan2PartError('engine = "triton" needs the triton package and a GPU. Remove the setting to do without.')
    if engine != "torch" and triton_runs:
        from scan2part_training.engines.point_operators.gpu import TritonOperators

        return TritonOperators()
    if engine != "torch" and device.type == "cpu":
        from scan2part_training.engines.point_operators.cpu import NumbaOperators

        return NumbaOperators()
    return Operators()
