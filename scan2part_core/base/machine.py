"""Settings that libraries get wrong in containers. Each is an environment variable, which workers inherit."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_CACHE_VARIABLES = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "TRITON_CACHE_DIR")


def relocate_caches() -> None:
    """Where `$HOME` is read-only, keep compiled kernels and fonts in a temporary folder. Numba fails without one."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 - no ~ may exist
    unset = [name for name in _CACHE_VARIABLES if not os.environ.get(name)]
    if not unset or (cache.is_absolute() and os.access(next(filter(os.path.exists, [cache, *cache.parents])), os.W_OK)):
        return
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"scan2part-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():  # kernels are code, so load none from another user's folder
            folder = Path(tempfile.mkdtemp(prefix="scan2part-"))
        os.environ.update({name: str(folder / name.lower()) for name in unset})
        if numba := sys.modules.get("numba"):
            numba.core.config.reload_config()


def respect_cpu_quota() -> None:
    """torch and BLAS start a thread for each of the host's cores, whatever share a cgroup allows."""
    import loky

    if (allowed := loky.cpu_count()) < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(allowed))
