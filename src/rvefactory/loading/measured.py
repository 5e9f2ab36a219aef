"""Strains with their stresses, from a test machine or another solver."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rvefactory.errors import InputError
from rvefactory.loading.columns import Table, read_table, require_same_units
from rvefactory.loading.headers import GRADIENT, STRAINS, STRESSES, Columns
from rvefactory.loading.tables import deformation, stack, times
from rvefactory.results import Response
from rvefactory.tensors.arrays import turned

IDLE = 0.005
"""A smaller share of a path's highest stress may be the noise of a machine at rest."""
JUMP = 1.5
"""A step this many times as long as any other, and back to the start, is no part of a path."""


def read_measured(file: Path, columns: Columns = None) -> list[Response]:
    """The paths of one file. A missing component is zero.

    `columns` maps our names to the file's own, or lists ours in the file's order.
    """
    return read_tests([file], columns)[0]


def read_tests(files: Sequence[Path], columns: Columns = None) -> list[list[Response]]:
    """The paths of each of several files, which must fit together."""
    tables = [read_table(Path(file), columns) for file in files]
    for table in tables:
        if not ({*STRESSES} & {*table.columns} and {*STRAINS, *GRADIENT} & {*table.columns}):
            raise InputError(
                f"{table.file} needs both strains (eps_xx ...) and stresses (sig_xx ...)"
            )
    require_same_units(tables)
    _require_same_sides(tables)
    paths = [[_response(table.rows(rows)) for rows in _paths(table)] for table in tables]
    return [[walk for walk in walks if len(walk.time)] for walks in paths]


def without_idle_start(walk: Response) -> Response:
    """Less the first rows, if the strain only jitters in them while the machine bears no load.

    A model would learn from those that the material gives way at once.
    """
    load = np.linalg.norm(walk.stress, axis=1)
    idle = int(np.argmax(load > IDLE * load.max())) if load.any() else 0
    travelled = np.linalg.norm(np.diff(walk.strain[:idle], axis=0), axis=1).sum()
    if travelled <= 4 * np.linalg.norm(walk.strain[:idle], axis=1).max(initial=0):
        return walk
    strain, stress, work = (rows[idle:] for rows in (walk.strain, walk.stress, walk.dissipation))
    return Response(walk.time[idle:] - walk.time[idle - 1], strain, stress, work, 0 * work)


def _require_same_sides(tables: list[Table]) -> None:
    """A side without columns is free, so its strain is unknown, and cannot stand beside a known."""
    normal = STRAINS[:3]
    for name, stress in zip(normal, STRESSES, strict=False):
        moved = [table for table in tables if np.any(table.columns.get(name, 0))]
        for table in tables if moved else ():
            if {*normal} & {*table.columns} and not {name, stress} & {*table.columns}:
                raise InputError(
                    f"{table.file} has free sides and no {name}, while {moved[0].file} moves "
                    f"{name}. Add that column to every file, or train a model on each kind of test"
                )


def _paths(table: Table) -> list[np.ndarray]:
    """The rows of each path, in the order of their first rows."""
    after_gap = np.diff(table.lines) > 1
    if "path" in table.columns:
        names = table.columns["path"]
    else:
        starts = _restarts(table, after_gap) if table.has_header else after_gap
        names = np.append(0, starts.cumsum())
    _, first, index = np.unique(names, return_index=True, return_inverse=True)
    order = np.argsort(first[index], kind="stable")
    return np.split(order, np.flatnonzero(np.diff(index[order])) + 1)


def _restarts(table: Table, after_gap: np.ndarray) -> np.ndarray:
    """For each row but the first: does another test begin there?"""
    strain = deformation(table)[0]
    loaded = strain.any(axis=1) | stack(table, STRESSES, 0.0).any(axis=1)
    returns = loaded[:-1] & ~loaded[1:]
    if "time" in table.columns:
        return (np.diff(table.columns["time"]) < 0) & (after_gap | returns)
    steps = np.linalg.norm(np.diff(strain, axis=0), axis=1)
    jumps = steps > JUMP * steps[~(after_gap | returns)].max(initial=0)
    if not after_gap.all():
        back = np.linalg.norm(strain[1:], axis=1) < steps
        table.refuse(
            np.append(False, after_gap & jumps & back & ~returns),
            "the strain jumps back after a blank line. If another test begins here, tell the tests "
            "apart by a `path` column; if not, remove the blank line",
        )
    return returns & (jumps | after_gap & ~after_gap.all())


def _response(table: Table) -> Response:
    strain, gradient = deformation(table)
    stress = stack(table, STRESSES, 0.0)
    if gradient is not None:
        # ln U lives in the material frame, so the stress is turned back into it.
        stress = turned(stress, gradient.mT)
    moved = strain[0].any()
    time = times(table, moved)
    work = table.columns.get("dissipation", np.zeros(len(time)))
    if moved:
        return Response(time, strain, stress, work, np.zeros_like(work))
    return Response(time[1:] - time[0], strain[1:], stress[1:], work[1:], np.zeros_like(work[1:]))
