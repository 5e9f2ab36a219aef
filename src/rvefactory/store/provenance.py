"""The record of where a result came from."""

import os
import platform
import subprocess
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rvefactory import __version__
from rvefactory.store.files import RECORD, STORE, write_json
from rvefactory.store.hashing import PACKAGE, file_hash, versions

BOOKKEEPING = ("h5py", "pydantic")
"""Libraries that every job runs, and that no key holds."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def git_state() -> dict[str, Any]:
    """Of the package's source and of the study's folder; None for one that git does not track."""
    return {"code": _repository(PACKAGE), "folder": _repository(Path.cwd())}


def _repository(folder: Path) -> dict[str, Any] | None:
    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(folder), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        git("ls-files", "--error-unmatch", ".")
        return {
            "commit": git("rev-parse", "HEAD"),
            "dirty": bool(git("status", "--porcelain", ".")),
        }
    except (OSError, subprocess.CalledProcessError):
        return None


def describe_process(libraries: Iterable[str], ranks: int = 1) -> dict[str, Any]:
    """`libraries` are those that compute its result."""
    packages = versions(sorted({*BOOKKEEPING, *libraries}))
    return {
        "rvefactory": __version__,
        "packages": {"python": platform.python_version()} | packages,
        "host": platform.node(),
        "slurm_job": os.environ.get("SLURM_JOB_ID"),
        "ranks": ranks,
        "started": now(),
    }


def hash_inputs(files: Iterable[str]) -> dict[str, str]:
    """By their place in the store. A stage's record stands for its folder, which it describes."""
    return {Path(file).relative_to(STORE).as_posix(): file_hash(Path(file)) for file in files}


def seal(folder: Path, record: dict[str, Any], outputs: Iterable[str]) -> None:
    """Mark a stage as complete, with the hashes of what it wrote."""
    written = {
        name: {"sha256": file_hash(folder / name), "bytes": (folder / name).stat().st_size}
        for name in outputs
    }
    write_json(folder / RECORD, record | {"finished": now(), "outputs": written})
