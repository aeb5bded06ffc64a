"""Choosing the device, and whether to use Triton on it."""

from importlib.util import find_spec

import torch

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.progress import to_stderr
from scan2part_training.engines import probe


def choose_device(name: str) -> torch.device:
    """`cuda`, `cpu` or `auto`."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise Scan2PartError('device = "cuda" is set, but torch finds no GPU. Remove the setting to use the CPU.')
    return torch.device(name)


def has_triton(device: torch.device, capability: tuple[int, int]) -> bool:
    if device.type != "cuda" or find_spec("triton") is None:
        return False
    return torch.cuda.get_device_capability(device) >= capability


def use_triton(engine: str, device: torch.device, check: probe.Check, capability: tuple[int, int]) -> bool:
    """`auto` uses Triton where its check passes, and otherwise says why not. `triton` raises in that case."""
    if engine not in ("auto", "triton"):
        return False
    is_present = has_triton(device, capability)
    needs = "it needs the triton package and an NVIDIA GPU of compute capability {}.{} or more.".format(*capability)
    if not (failure := probe.failure(check, device) if is_present else needs):
        return True
    if engine == "triton":
        raise Scan2PartError(
            f'engine = "triton" cannot be used: {failure}\n'
            'Remove the setting, or set engine = "torch", which runs anywhere with the same weights.'
        )
    if is_present or device.type == "cuda":
        to_stderr(f"Using the slower torch engine in place of Triton: {failure}")
    return False
