"""The searches and the interpolation of PointNet++: in plain torch, in Numba and in Triton."""

import torch

from scan2part_training.engines.choice import use_triton
from scan2part_training.engines.point_operators.plain import Operators
from scan2part_training.engines.probe import Check

__all__ = ["Operators", "open_operators"]

_CHECK = Check("the Triton point operators", f"{__name__}.triton_check")


def open_operators(engine: str, device: torch.device) -> Operators:
    """`auto` is Triton on a GPU, if that works, and Numba on a CPU. `torch` gives the same results anywhere."""
    if use_triton(engine, device, _CHECK, capability=(7, 0)):
        from scan2part_training.engines.point_operators.gpu import TritonOperators

        return TritonOperators()
    if engine != "torch" and device.type == "cpu":
        from scan2part_training.engines.point_operators.cpu import NumbaOperators

        return NumbaOperators()
    return Operators()
