"""A study that names its data, in place of simulating."""

import re
from pathlib import Path
from typing import Any

from rvefactory import loading
from rvefactory.config.data import MeasuredPaths, StoredData
from rvefactory.config.study import Study
from rvefactory.errors import InputError
from rvefactory.results import Response
from rvefactory.store.datasets import open_store_file


def resolve_data(study: Study, data: StoredData | MeasuredPaths) -> tuple[str, dict[str, Any]]:
    """The kind of data, and its settings with every file named. Bad files show here."""
    if isinstance(data, MeasuredPaths):
        data = with_tables(data)
        measured_splits(data)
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
    """The named paths of the training and the test split."""

    def read(files: tuple[Path, ...]) -> list[tuple[str, Response]]:
        tables = [(file, loading.read_measured(file, data.columns)) for file in files]
        return [
            (f"{file.name}:{index}" if len(walks) > 1 else file.name, walk)
            for file, walks in tables
            for index, walk in enumerate(walks)
        ]

    if both := {file.resolve() for file in data.paths} & {file.resolve() for file in data.test}:
        raise InputError(f"data: {min(both)} is in both paths and test")
    train, test = read(data.paths), read(data.test)
    if not test:
        cut = len(train) - max(1, round(data.test_share * len(train)))
        train, test = train[:cut], train[cut:]
    if not train:
        raise InputError(
            "data.paths: no path is left for training once the test paths are set aside"
        )
    return {"train": train, "test": test}
