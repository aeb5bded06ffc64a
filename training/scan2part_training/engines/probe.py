"""Trying GPU code in a process of its own before trusting it, once for each GPU, library version and source code.

A check is a module with a function `check(device, *arguments)`, which raises if something is wrong. A crash or a hang
there cannot harm the process that trains.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from scan2part_core.base.errors import Scan2PartError
from scan2part_core.base.output import write_whole
from scan2part_core.base.progress import to_stderr

TIMEOUT_S = 600
_FAILED, _GPU_BUSY = 70, 75  # exit codes


class Check(NamedTuple):
    subject: str
    """What is checked, for messages."""
    module: str
    arguments: tuple[str, ...] = ()


def failure(check: Check, device: torch.device) -> str:
    """Why the check fails on this device, in one line; empty if it passes."""
    file = _result_file(check, device)
    try:
        reason = str(json.loads(file.read_bytes())["failure"])
    except (OSError, ValueError, LookupError, TypeError):
        to_stderr(f"Checking {check.subject} on this GPU. That is done once, and may take a minute or two.")
        reason, is_lasting = _run(check, device)
        if not is_lasting:
            return f"the check of {check.subject} could not run ({reason})."
        with suppress(Scan2PartError):  # with nowhere to keep it, the check is only repeated
            write_whole(file, json.dumps({"check": check, "failure": reason}).encode())
    return reason and f"the check of {check.subject} failed ({reason}). To check again, delete {file}"


def relative_error(got: Tensor, want: Tensor) -> float:
    got, want = got.detach().double(), want.detach().double()
    return float((got - want).norm() / (want.norm() + 1e-6))


def require_within(errors: Mapping[str, float], limit: float) -> None:
    for name, error in errors.items():
        if not error <= limit:
            raise ArithmeticError(f"{name} is off by {error:.1%}")


def summarise(error: BaseException) -> str:
    """One line. Triton's compilation errors quote the source first, and end with the cause."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    return f"{type(error).__name__}: {lines[-1] if hasattr(error, 'src') else lines[0]}"[:300]


def _result_file(check: Check, device: torch.device) -> Path:
    """Containers may share a home folder and differ in their C compiler, which Triton needs."""
    gpu = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    names = ("triton", "pytorch-triton", "pytorch-triton-rocm", "triton-rocm")
    tritons = [found.version for name in names for found in metadata.distributions(name=name)]
    compilers = [shutil.which(name) for name in (os.environ.get("CC", "cc"), "gcc", "clang")]
    key = hashlib.sha256(repr([check, gpu, sys.version, torch.__version__, tritons, compilers]).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        key.update(source.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 - never raises
    return cache / "scan2part" / "gpu-checks" / f"{key.hexdigest()[:16]}.json"


def _run(check: Check, device: torch.device) -> tuple[str, bool]:
    """Why it failed, if it did, and whether the same is to be expected next time."""
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", torch.cuda.current_device())
    program = f"import sys, {__name__} as probe; probe._main(*sys.argv[1:])"
    command = [sys.executable, "-P", "-c", program, check.module, str(device), *check.arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        return f"it did not end in {TIMEOUT_S} s", True
    if done.returncode in (_FAILED, _GPU_BUSY):
        return done.stdout.splitlines()[-1], done.returncode == _FAILED
    was_stopped = done.returncode in (-2, -9, -15)  # by the user, or for want of the host's memory
    return f"its process ended with status {done.returncode}" if done.returncode else "", not was_stopped


def _main(module: str, device_name: str, *arguments: str) -> None:
    device, status = torch.device(device_name), _GPU_BUSY
    try:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        torch.zeros(1, device=device)
        status = _FAILED
        torch.manual_seed(0)
        import_module(module).check(device, *arguments)
    except Exception as error:
        print(f"\n{summarise(error)}", flush=True)
        os._exit(_GPU_BUSY if "out of memory" in str(error) else status)  # a broken GPU context may crash a tidy exit
