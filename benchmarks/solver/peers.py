"""Our speed beside other solvers', at equal error."""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cases
import fans
import gamg
import numpy as np

from rvefactory.cell import Cell
from rvefactory.config.cell import TOLERANCE
from rvefactory.fem import CellSolver
from rvefactory.loading import LoadPath

LADDER = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, TOLERANCE, 3e-6, 1e-6, 3e-7)
CONVERGED = 1e-7
SHORT = 4
"""Seconds. A shorter run at our defaults varies by a tenth, so it is the median of five."""


def solve(cell: Cell, paths: list[LoadPath] | None) -> tuple[list[np.ndarray], float]:
    """Stresses, or without paths the stiffness; and the CPU seconds, our set-up included."""
    start = time.process_time()
    solver = CellSolver(cell)
    if paths is None:
        return [solver.stiffness().matrix], time.process_time() - start
    responses = [solver.simulate(path) for path in paths]
    if failures := [response.failure for response in responses if response.failure]:
        raise RuntimeError(failures)
    return [response.stress for response in responses], time.process_time() - start


def compare(name: str, cell: Cell, paths: list[LoadPath] | None, **peers: Callable) -> None:
    """We take the loosest tolerance on the ladder at which our error is no larger than theirs."""
    cell = cases.as_given(cell)
    converged, _ = solve(cases.with_tolerance(cell, CONVERGED), paths)  # it also loads the kernels
    runs: dict[float, tuple[float, float]] = {}

    def ours(tolerance: float) -> tuple[float, float]:
        if tolerance not in runs:
            found, seconds = solve(cases.with_tolerance(cell, tolerance), paths)
            if tolerance == TOLERANCE and seconds < SHORT:
                again = [solve(cases.with_tolerance(cell, tolerance), paths)[1] for _ in range(4)]
                seconds = float(np.median([seconds, *again]))
            runs[tolerance] = cases.error(found, converged), seconds
        return runs[tolerance]

    for peer, run in peers.items():
        found, seconds = run()
        error = cases.error(found, converged)
        matched = next((each for each in LADDER if ours(each)[0] <= error), LADDER[-1])
        print(f"{name}: {peer} {seconds:.2f} s, error {error:.1e}")
        for label, tolerance in (("equal error", matched), ("defaults", TOLERANCE)):
            our_error, our_seconds = ours(tolerance)
            print(
                f"    ours at {label} (tolerance {tolerance:g}): {our_seconds:.3f} s, "
                f"error {our_error:.1e}, {seconds / our_seconds:.1f} times faster"
            )


def against_fans(name: str, cell: Cell, paths: list[LoadPath], tolerance: float) -> None:
    compare(name, cell, paths, FANS=lambda: fans.run(cell, [p.strain for p in paths], tolerance))


def fans_stiffness(cell: Cell, tolerance: float) -> tuple[list[np.ndarray], float]:
    strains = np.diag([1, 1, 1, 0.5, 0.5, 0.5])
    columns, seconds = fans.run(cell, list(strains[:, None]), tolerance)
    return [np.concatenate(columns)], seconds


def walks() -> None:
    against_fans("20 J2 walks, 10^3", cases.paper_cell("j2", "small"), cases.walks(20), 1e-2)


def textbook() -> None:
    sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
    from solver.textbook import TextbookCell

    cell, paths = cases.paper_cell("j2", "small"), cases.walks(20)

    def run() -> tuple[list[np.ndarray], float]:
        young = cell.materials[0].law.young.reshape(cell.labels.shape)
        with tempfile.TemporaryDirectory() as cache:
            cells = [TextbookCell(young, 0.45, cache, (50, 1000)) for _ in paths]
            pairs = zip(cells, paths, strict=True)
            stresses = [plain.simulate(path.strain, tolerance=1e-4) for plain, path in pairs]
            return stresses, sum(plain.seconds for plain in cells)

    result = run()
    for solver in ("voxel", "dolfinx"):
        ours = replace(cell, settings=cell.settings.model_copy(update={"solver": solver}))
        compare(f"20 J2 walks, 10^3, {solver}", ours, paths, textbook=lambda: result)


def sphere32() -> None:
    against_fans(
        "J2 and a stiff sphere, 32^3", cases.sphere_cell(32), [cases.load_and_turn()], 1e-2
    )


def sphere64() -> None:
    path = cases.load_and_turn(10)
    against_fans("J2 and a stiff sphere, 64^3", cases.sphere_cell(64), [path], 1e-2)


def hyperelastic() -> None:
    path = cases.load_and_turn(10, size=0.15)
    against_fans("Hyperelastic, 32^3", cases.hyperelastic_cell(32), [path], 1e-2)


def linear() -> None:
    cell = cases.sphere_cell(64, {"law": "elastic", "young": 3000, "poisson": 0.3})
    compare("Stiffness, sphere, 64^3", cell, None, FANS=lambda: fans_stiffness(cell, 3e-3))


def berea() -> None:
    cell = cases.berea_cell()
    peers = {"FANS": lambda: fans_stiffness(cell, 3e-3), "GAMG": lambda: gamg.run(cell, 3e-3)}
    compare("Stiffness, Berea, 64^3", cell, None, **peers)
