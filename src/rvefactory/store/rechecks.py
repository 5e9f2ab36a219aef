"""How far a data set's samples are from the second solver's."""

from dataclasses import dataclass

import h5py
import numpy as np

from rvefactory.results import PORE_CLOSES
from rvefactory.store.datasets import read_cell, read_checks

VOXEL_LIMIT = 0.001
"""Both solvers have the same elements, so only their tolerances part them."""
QUADTREE_LIMIT = 0.02
"""The quadtree's large elements make it a little too stiff."""


@dataclass(frozen=True)
class Comparison:
    """One sample, as both solvers found it."""

    name: str
    difference: float
    """A share of the stiffness's Frobenius norm, or of a path's peak stress or strain.

    NaN where a solver has no result.
    """
    conflict: str
    """Where the solvers did not get equally far: how so."""


@dataclass(frozen=True)
class Recheck:
    """Of one split."""

    solver: str
    second: str
    """The solver of the check, as a sentence names it."""
    samples: list[Comparison]
    limit: float
    """The largest difference that the methods and their tolerances explain."""
    note: str
    """Why fewer samples were checked than usual."""

    @property
    def disagreeing(self) -> list[Comparison]:
        return [each for each in self.samples if each.conflict or each.difference > self.limit]

    @property
    def warning(self) -> str:
        """Empty where the solvers agree."""
        if not (found := self.disagreeing):
            return ""
        worst = max(found, key=lambda each: np.inf if each.conflict else each.difference)
        cause = worst.conflict or (
            f"it differs by {100 * worst.difference:.3g} %, where {100 * self.limit:g} % is allowed"
        )
        return (
            f"the {self.solver} solver and {self.second} disagree on {len(found)} of "
            f"{len(self.samples)} rechecked samples. The worst is {worst.name}: {cause}"
        )


def read_recheck(split: h5py.Group) -> Recheck | None:
    """None where no second solver was asked. It reads the rechecked samples alone."""
    samples = _stiffnesses(split) if "labels" in split else _paths(split)
    note = split.attrs.get("recheck_note", "")
    if not samples and not note:
        return None
    cell = read_cell(split)
    limit = QUADTREE_LIMIT if cell["solver"] == "quadtree" else VOXEL_LIMIT
    limit = max(limit, 10 * cell["tolerance"])
    if "labels" not in split:  # each solver chooses its own steps
        limit = max(limit, 2 * (cell.get("step_tolerance") or 0))
    second = "DOLFINx" if split.file.attrs["format_version"] > 1 else "the voxel solver"
    return Recheck(cell["solver"], second, samples, limit, note)


def _stiffnesses(split: h5py.Group) -> list[Comparison]:
    if "rechecked" in split:
        rows = np.flatnonzero(split["rechecked"][:])
    else:  # version 1
        rows = np.flatnonzero(np.isfinite(split["stiffness_check"][:, 0, 0]))
    solid, found = split["phases"][:].max(), []
    for row in rows.tolist():
        ours, theirs = split["stiffness"][row], split["stiffness_check"][row]
        size = np.linalg.norm(theirs) or solid  # the image may carry no load
        one_failed = np.isnan(ours).any() != np.isnan(theirs).any()
        found.append(_comparison(split, row, np.linalg.norm(ours - theirs) / size, one_failed))
    return found


def _paths(split: h5py.Group) -> list[Comparison]:
    """Where stress is prescribed, it is the strain that can differ."""
    stresses, strains = (read_checks(split, name) for name in ("stress_check", "strain_check"))
    ends, found = np.cumsum([0, *split["increments"][:]]), []
    for row, stress in stresses.items():
        own, both = slice(ends[row], ends[row + 1]), np.isfinite(stress[:, 0])
        differences = [
            np.abs(ours - theirs)[both].max() / (np.abs(ours).max() or 1) if both.any() else np.nan
            for ours, theirs in (
                (split["stress"][own], stress),
                (split["strain"][own], strains[row]),
            )
        ]
        causes = {_kind(split[name].asstr()[row]) for name in ("failure", "failure_check")}
        found.append(_comparison(split, row, max(differences), len(causes) > 1))
    return found


def _kind(failure: str) -> str:
    return PORE_CLOSES if PORE_CLOSES in failure else failure and "failed"


def _comparison(split: h5py.Group, row: int, difference: float, uneven: bool) -> Comparison:
    conflict = ""
    if uneven:
        first = split["failure"].asstr()[row]
        second = split["failure_check"].asstr()[row] if "failure_check" in split else ""
        first, second = (f"stopped ({each})" if each else "finished" for each in (first, second))
        conflict = f"the study's solver {first}, and the check {second}"
    return Comparison(split["name"].asstr()[row], float(difference), conflict)
