"""What subdividing rows and checking stability gain, and what they cost."""

import time

import cases
import numpy as np

from rvefactory import api
from rvefactory.cell import Cell
from rvefactory.fem import CellSolver
from rvefactory.loading import LoadPath, refine
from rvefactory.tensors.arrays import log_stretch

J2 = cases.J2 | {"poisson": 0.3, "hardening": 100}
PRONY = {"law": "prony", "young": 3000, "poisson": 0.35, "terms": [{"g": 0.8, "tau": 1}]}
SQUARE = 0.03 * np.array([[1, -1, 0, 0, 0, 0], [1, -1, 0, 1, 0, 0], [0, 0, 0, 1, 0, 0], [0] * 6])
DEFAULT_WALKS = {
    "neo_hookean": {"limit": 0.1, "increments": 4},
    "prony": {"rate": [3e-3, 3e-2], "increments": 5, "unevenness": 2},
    "j2": {},
}
"""Those of config/config.yaml."""


def _point(phase: dict, kinematics: str = "small") -> Cell:
    cell = {"microstructure": {"shape": [1] * 3}, "phases": {0: phase}}
    return api.load_cell(cell | {"kinematics": kinematics})


def steps() -> None:
    square = LoadPath(np.arange(1.0, 5), SQUARE)
    stress, shear = (
        np.array([[10, 0, 0, 0, 0, 0.0]] * 2),
        np.eye(3)[None] + [[0, 2, 0], [0] * 3, [0] * 3],
    )
    free = np.tile([np.nan, 0, 0, 0, 0, 0], (2, 1))
    pull = LoadPath(np.array([1.0, 2]), np.outer([0.05, -0.05], np.eye(6)[0]), free)
    porous = api.load_cell(
        {"phases": {0: J2, 1: "void"}, "boundary": "periodic", "kinematics": "small"},
        cases.sphere_labels(8),
    )
    for name, cell, path, factor in [
        (
            "Creep for ten relaxation times",
            _point(PRONY),
            LoadPath(np.array([0, 10.0]), 0 * stress, stress),
            2000,
        ),
        ("A square in J2", _point(J2), square, 2000),
        (
            "Simple shear of 2",
            _point(J2, "finite"),
            LoadPath(np.ones(1), log_stretch(shear), gradient=shear),
            4000,
        ),
        ("A square, around a stiff sphere", cases.sphere_cell(8, J2), square, 400),
        ("Tension and back, around a pore", porous, pull, 300),
    ]:
        whole = CellSolver(cases.as_given(cell))
        fine, rows = whole.simulate(refine(path, factor)), slice(factor - 1, None, factor)
        errors = [
            cases.error([each.stress, each.strain], [fine.stress[rows], fine.strain[rows]])
            for each in (whole.simulate(path), api.simulate(cell, path))
        ]
        print(
            f"{name}, {len(path.time)} rows: {errors[0]:.1%} as given, {errors[1]:.2%} by default"
        )


def checks() -> None:
    """The default walks, with both checks and with neither. Each time is the least of three."""
    for law, loading in DEFAULT_WALKS.items():
        cell, paths = cases.paper_cell(law, "finite"), cases.walks(50, **loading)

        def seconds(checked: bool, cell: Cell = cell, paths: list = paths) -> float:
            start = time.process_time()
            solver = CellSolver(cell if checked else cases.as_given(cell))
            if not checked:
                solver.stepper().stability = None
            for path in paths:
                solver.simulate(path)
            return time.process_time() - start

        on, off = np.min([[seconds(True), seconds(False)] for _ in range(3)], axis=0)
        print(f"50 {law} walks, 10^3: {on:.2f} s, and {off:.2f} s unchecked: {on / off - 1:+.0%}")
