"""A data set from data that exists already: one of ours, or measured paths."""

import json
import shutil
import sys
from typing import Any

import h5py
import numpy as np

from rvefactory.config.data import MeasuredPaths
from rvefactory.plan.existing import initial_stiffness, measured_splits
from rvefactory.plan.orders import Import
from rvefactory.plan.tasks import Task
from rvefactory.store.chunks import index_ids, walk_sample
from rvefactory.store.files import atomic
from rvefactory.store.table import write_table
from rvefactory.store.writing import new_dataset, write_split
from rvefactory.tensors.components import NAMES


def import_data(task: Task[Import], record: dict[str, Any]) -> list[str]:
    file = task.folder / "dataset.h5"
    data = task.order.data
    if isinstance(data, MeasuredPaths):
        kind = "paths"
        with new_dataset(file, kind, record) as stored:
            write_measured(stored, data)
    else:
        with atomic(file) as scratch:
            shutil.copyfile(data.file, scratch)
            with h5py.File(scratch, "r+", locking=False) as stored:
                record["copied_from"] = json.loads(stored.attrs["provenance"])
                stored.attrs["provenance"] = json.dumps(record)
                kind = stored.attrs["kind"]
    if kind == "paths":
        return [file.name]
    write_table(file, task.folder / "labels.csv")
    return [file.name, "labels.csv"]


def write_measured(stored: h5py.File, data: MeasuredPaths) -> None:
    splits = measured_splits(data)
    stiffness = initial_stiffness(data, splits["train"])
    driven = stiffness.diagonal() > 0
    moved = ", ".join(np.array(NAMES)[driven])
    among = np.array2string(stiffness[np.ix_(driven, driven)], precision=6, suppress_small=True)
    print(f"Initial stiffness in {moved}:\n{among}", file=sys.stderr)
    compliance = np.linalg.pinv(stiffness * np.outer(driven, driven)).diagonal()[:3][driven[:3]]
    shared = {
        "stiffness": stiffness,
        "young_mean": np.mean(1 / compliance) if compliance.size else 2.6 * stiffness.max(),
        "kinematics": data.kinematics,
        "rate_dependent": data.rate_dependent,
        "relaxation_times": [],
        "plane": data.plane or "",
        "cell": "{}",
    }
    for split, walks in splits.items():
        ids = index_ids(len(walks))
        batch = {row: walk_sample(id.decode(), *walks[row], np.nan) for row, id in enumerate(ids)}
        write_split(stored.create_group(split), ids, shared, [batch].copy)
