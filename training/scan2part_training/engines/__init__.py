"""Sparse convolution: one interface, three engines."""

from importlib.util import find_spec

from scan2part_core.base.errors import Scan2PartError
from scan2part_training.engines.choice import choose_device, use_triton
from scan2part_training.engines.interface import Engine, Grid
from scan2part_training.engines.probe import Check

__all__ = ["Engine", "Grid", "open_engine"]

_CHECK = Check("the Triton engine", f"{__name__}.triton_check")


def open_engine(name: str = "auto", device: str = "auto") -> Engine:
    """`triton`, `torch` or `minkowski`, on `cuda` or `cpu`; `auto` takes the fastest that works here."""
    chosen = choose_device(device)
    if use_triton(name, chosen, _CHECK, capability=(8, 0)):
        from scan2part_training.engines.triton_engine import TritonEngine, activation_dtype

        return TritonEngine(chosen, activation_dtype(chosen))
    if name in ("auto", "torch"):
        from scan2part_training.engines.torch_engine import TorchEngine

        return TorchEngine(chosen)
    if name == "minkowski":
        if find_spec("MinkowskiEngine") is None:
            raise Scan2PartError(
                'MinkowskiEngine is not installed. Set engine = "torch", which gives the same results, '
                "or build it as docs/gpu.md describes."
            )
        from scan2part_training.engines.minkowski_engine import MinkowskiEngine

        return MinkowskiEngine(chosen)
    raise Scan2PartError(f"There is no engine {name!r}: choose triton, torch or minkowski.")
