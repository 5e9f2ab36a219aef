"""Compiling with numba into a cache that many jobs, on different processors, can share."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock, Timeout
from llvmlite import binding

POLL_SECONDS = 0.5
"""Waiting jobs look this seldom, since a thousand of them may share one file server."""
_config: Any = numba.config  # its attributes are made at import
FEATURES: str = _config.CPU_FEATURES or binding.get_host_cpu_features().flatten()
"""Of the processor that numba compiles for."""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _folder() -> Path:
    """One for each kind of processor. numba adds a level for each copy of the source."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("RVEFACTORY_CACHE") or home / "rvefactory")
    processor = _config.CPU_NAME or binding.get_host_cpu_name()
    return root / "kernels" / f"{processor}-{digest(FEATURES, numba.__version__)}"


def compiled(signature: str) -> Callable[[Callable], Callable]:
    """Compile now, for one signature. Of many processes, one compiles and the others wait.

    numba numbers a function's cached variants without a lock, so two writers can swap them.
    With one variant a name and a folder, there is nothing to swap.
    """

    def decorate(function: Callable) -> Callable:
        _folder().mkdir(parents=True, exist_ok=True)
        source = Path(function.__code__.co_filename)
        done = _folder() / digest(function.__qualname__, source, source.stat().st_mtime)
        flags = {"contract", "reassoc", "nsz"}  # all of fast math that leaves NaN alone
        build = numba.njit(signature, cache=True, error_model="numpy", fastmath=flags)
        before, _config.CACHE_DIR = _config.CACHE_DIR, str(_folder())
        try:
            while not done.exists():
                with suppress(Timeout), FileLock(done.with_suffix(".lock"), blocking=False):
                    result = build(function)
                    done.touch()
                    return result
                time.sleep(POLL_SECONDS)
            return build(function)
        finally:
            _config.CACHE_DIR = before

    return decorate
