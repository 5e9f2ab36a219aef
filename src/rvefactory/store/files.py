"""Where results live, and writing them so that a file is either whole or absent."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

RESULTS = Path("results")
STORE = RESULTS / "store"
RUNS = STORE / "runs"
RECORD = "provenance.json"
"""The last file that a stage writes in its folder."""


@contextmanager
def atomic(file: Path) -> Iterator[Path]:
    """A scratch name to write to. It becomes `file` if the block ends without an exception."""
    file.parent.mkdir(parents=True, exist_ok=True)
    scratch = file.with_name(f".{file.name}.{secrets.token_hex(4)}.partial")
    try:
        yield scratch
        scratch.replace(file)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(file: Path, value: Any) -> None:
    with atomic(file) as scratch:
        scratch.write_text(json.dumps(value, indent=1) + "\n")


def read_json(file: Path) -> Any:
    return json.loads(file.read_bytes())


def is_complete(folder: Path) -> bool:
    """Has the stage finished, and are its files still of the size that it left them?"""
    try:
        outputs = read_json(folder / RECORD)["outputs"]
        return all(
            (folder / name).stat().st_size == each["bytes"] for name, each in outputs.items()
        )
    except (OSError, ValueError):
        return False
