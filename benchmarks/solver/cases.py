"""The cells and paths of the benchmarks."""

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
USERS_LAW = f"{Path(__file__).with_name('log_neo_hookean.py')}:LogNeoHookean"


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
