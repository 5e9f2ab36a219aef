"""The cells and paths of the benchmarks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rvefactory import api, loading
from rvefactory.cell import Cell
from rvefactory.config.loading import Loading
from rvefactory.config.reading import validate
from rvefactory.loading import LoadPath

FIELD = {"young": {"mean": 3000, "kappa": 2}, "poisson": 0.45}
J2 = {"law": "j2", "young": 3000, "poisson": 0.45, "yield_stress": 50, "hardening": 1000}
PAPER_LAWS = {
    "neo_hookean": {"law": "neo_hookean"},
    "prony": {"law": "prony", "terms": [{"g": 0.25, "tau": tau} for tau in (0.1, 1, 10)]},
    "j2": J2,
}
PEER_LAWS = Path(__file__).with_name("peer_laws.py")
REFERENCE = Path(__file__).parents[3] / "shared" / "reference"
"""Other people's data, which is not part of the project."""


def paper_cell(law: str, kinematics: str) -> Cell:
    phases = {0: PAPER_LAWS[law] | FIELD}
    return api.load_cell(
        {
            "microstructure": {"shape": [10] * 3},
            "phases": phases,
            "kinematics": kinematics,
            "seed": 7,
        }
    )


def walks(count: int, seed: int = 11, **settings: object) -> list[LoadPath]:
    kind = validate(Loading, settings)
    return [loading.build(kind, np.random.default_rng([seed, index])) for index in range(count)]


def sphere_labels(size: int) -> np.ndarray:
    """One centred sphere, 27 % of the volume."""
    x, y, z = (np.ogrid[:size, :size, :size][axis] + 0.5 - size / 2 for axis in range(3))
    return (x**2 + y**2 + z**2 < (0.4 * size) ** 2).astype(np.uint8)


def sphere_cell(
    size: int, matrix: dict = J2, inclusion: dict | None = None, **settings: object
) -> Cell:
    """By default the sphere is elastic and ten times as stiff."""
    inclusion = {"law": "elastic", "young": 30_000, "poisson": 0.3} | (inclusion or {})
    cell = {"phases": {0: matrix, 1: inclusion}, "boundary": "periodic", "kinematics": "small"}
    return api.load_cell(cell | settings, sphere_labels(size))


def load_and_turn(increments: int = 20, size: float = 0.03) -> LoadPath:
    """Stretch well past yield, then shear."""
    corners = size * np.array([[1, -0.5, -0.3, 0, 0, 0], [0.8, -0.5, 0, 0.6, 0, 0.2]])
    return loading.refine(LoadPath(np.array([1.0, 2.0]), corners), increments // 2)


def hyperelastic_cell(size: int) -> Cell:
    law = {"law": f"{PEER_LAWS}:LogNeoHookean"}
    matrix = law | {"young": 3000, "poisson": 0.3}
    return sphere_cell(size, matrix, law, kinematics="finite", element="full")


def berea_cell() -> Cell:
    phases = {0: {"law": "elastic", "young": 1, "poisson": 0.22}, 255: "void"}
    scan = {"file": REFERENCE / "rock" / "berea_64.tif"}
    cell = {"microstructure": scan, "phases": phases, "boundary": "periodic"}
    return api.load_cell(cell | {"kinematics": "small"})


def with_tolerance(cell: Cell, tolerance: float) -> Cell:
    return replace(cell, settings=cell.settings.model_copy(update={"tolerance": tolerance}))


def as_given(cell: Cell) -> Cell:
    """Each row is one increment, as in the other solvers."""
    return replace(cell, settings=cell.settings.model_copy(update={"step_tolerance": None}))


def error(found: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """The worst difference on any path, as a share of that path's peak."""
    return max(np.abs(a - b).max() / np.abs(b).max() for a, b in zip(found, expected, strict=True))
