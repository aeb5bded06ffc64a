"""The code, libraries and hardware that a run trains with."""

import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel

import scan2part_training
from scan2part_core.base.digest import digest_bytes

_PACKAGE = Path(scan2part_training.__file__).parent
_LIBRARIES = ("scan2part", "torch", "triton", "MinkowskiEngine", "numba", "numpy", "scipy", "safetensors")


class Environment(BaseModel, frozen=True):
    code_revision: str
    """The git commit of a checkout, with `-dirty` if it has changes; otherwise the release."""
    source_digest: str
    """Of the training package's source files."""
    libraries: dict[str, str]
    engine: str
    device: str
    threads: int
    processes: int


def describe_environment(*, engine: str, device: str, threads: int, processes: int) -> Environment:
    libraries = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.version(name)
    return Environment(
        code_revision=_git_commit() or libraries.get("scan2part", "unknown"),
        source_digest=digest_bytes(b"".join(map(Path.read_bytes, sorted(_PACKAGE.rglob("*.py")))))[:12],
        libraries=libraries,
        engine=engine,
        device=device,
        threads=threads,
        processes=processes,
    )


def _git_commit() -> str | None:
    checkout = _PACKAGE.parents[1]
    if _PACKAGE.parent.name == "training" and (checkout / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            return subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True).stdout.strip()
    return None
