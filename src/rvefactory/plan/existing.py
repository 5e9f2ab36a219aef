"""A study that names its data, in place of simulating."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from rvefactory.config.data import MeasuredPaths, StoredData
from rvefactory.config.study import Study
from rvefactory.errors import InputError
from rvefactory.loading.measured import read_tests, without_idle_start
from rvefactory.loading.stiffness import fit_stiffness, given_stiffness
from rvefactory.results import Response
from rvefactory.store.datasets import open_store_file


def resolve_data(study: Study, data: StoredData | MeasuredPaths) -> tuple[str, dict[str, Any]]:
    """The kind of data, and its settings with every file named. Bad files show here."""
    if isinstance(data, MeasuredPaths):
        data = with_tables(data)
        initial_stiffness(data, measured_splits(data)["train"])
        return "paths", data.model_dump()
    with open_store_file(data.file) as stored:
        if "kind" not in stored.attrs:
            raise InputError(f"data: {data.file} is a chunk. Name results/STUDY/dataset.h5")
        if study.models and "test" not in stored:
            raise InputError(f"data: {data.file} has no test samples to evaluate models on")
        kind = stored.attrs["kind"]
    try:
        study.check_models(kind)
    except ValueError as error:
        raise InputError(str(error)) from None
    return kind, data.model_dump()


def with_tables(data: MeasuredPaths) -> MeasuredPaths:
    return data.model_copy(update={"paths": _tables(data.paths), "test": _tables(data.test)})


def _tables(places: tuple[Path, ...]) -> tuple[Path, ...]:
    """Folders give their CSV files, with test2 before test10."""
    files = []
    for place in places:
        found = [place]
        if place.is_dir():
            found = list(place.glob("[!.]*.csv", case_sensitive=False))
        if not found:
            raise InputError(f"data: {place} holds no CSV file")
        files += sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))
    return tuple(files)


def measured_splits(data: MeasuredPaths) -> dict[str, list[tuple[str, Response]]]:
    """The named paths of the training split and, unless there is only one, of the test split."""
    if both := {file.resolve() for file in data.paths} & {file.resolve() for file in data.test}:
        raise InputError(f"data: {min(both)} is in both paths and test")
    files = (*data.paths, *data.test)
    train: list[tuple[str, Response]] = []
    test: list[tuple[str, Response]] = []
    for file, walks in zip(files, read_tests(files, data.columns), strict=True):
        (test if file in data.test else train).extend(
            (f"{file.name}:{index}" if len(walks) > 1 else file.name, without_idle_start(walk))
            for index, walk in enumerate(walks)
        )
    if not test:
        cut = max(1, len(train) - max(1, round(data.test_share * len(train))))
        train, test = train[:cut], train[cut:]
    return {"train": train, "test": test} if test else {"train": train}


def initial_stiffness(data: MeasuredPaths, train: list[tuple[str, Response]]) -> np.ndarray:
    walks = [walk for _, walk in train if walk.stress.any() and walk.strain.any()]
    if not walks:
        raise InputError("data.paths: no training path has both strain and stress")
    if data.stiffness is None:
        return fit_stiffness(walks)
    return given_stiffness(data.stiffness, walks, data.plane)
