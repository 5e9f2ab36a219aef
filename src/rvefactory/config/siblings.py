"""A study that learns from the data set of another study of its config."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from rvefactory.settings import Settings

LINKS_FOLLOWED = 40


class SiblingData(Settings):
    """The data set of another study of this config."""

    study: str
    """Its name; for one point of a sweep, its folder under results/, such as `rve/seed=1`."""


def place_in(results: Path, file: Path) -> Path | None:
    """The name under `results` that `file` goes by, itself or through the user's own links."""
    results = Path(os.path.realpath(results))
    for _ in range(LINKS_FOLLOWED):
        file = Path(os.path.realpath(file.parent), file.name)
        if file.is_relative_to(results):
            return file.relative_to(results)
        if not file.is_symlink():
            break
        file = file.parent / file.readlink()
    return None


def with_sibling(study: dict, folder: Path, results: Path, names: Collection[str]) -> dict:
    """Where `data.file` is results/NAME/dataset.h5, it means that study, which may not have run."""
    data: Any = study.get("data")
    if isinstance(data, dict) and set(data) == {"file"} and isinstance(data["file"], str):
        place = place_in(results, folder / Path(data["file"]).expanduser())
        if place and place.name == "dataset.h5" and place.parts[0] in names:
            return study | {"data": {"study": place.parent.as_posix()}}
    return study
