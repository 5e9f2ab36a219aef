"""The cell's linear response: its effective stiffness, and its fluctuations under unit strains."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from rvefactory.errors import SolverError
from rvefactory.fem.assembly import Assembly
from rvefactory.fem.discretisation import Discretisation, Snapshot
from rvefactory.fem.moduli import mirror_invariant
from rvefactory.laws.linear import unit_strain
from rvefactory.results import without_noise
from rvefactory.tensors.components import AXES

type Progress = Callable[[], object] | None

MAX_ITERATIONS = 20_000
ROUGH = 0.3
"""A tolerance that gives the stiffness to about a percent."""


class Elasticity:
    def __init__(self, space: Discretisation) -> None:
        self.space, self.cell = space, space.cell
        self.iterations = 0
        self._solution: tuple[np.ndarray, np.ndarray] | None = None

    def solve(self, progress: Progress = None) -> tuple[np.ndarray, np.ndarray]:
        """The stiffness matrix, and the fluctuation under each unit strain."""
        if self._solution is None:
            self._solution = self._solve_all(self.cell.settings.tolerance, progress)
        return self._solution

    @cached_property
    def estimate(self) -> np.ndarray:
        """Of the stiffness matrix, at little cost beside a path."""
        return (self.solve() if self.space.small else self._solve_all(ROUGH, None))[0]

    def snapshots(self) -> list[Snapshot]:
        """One for each unit strain."""
        assembly, snapshots = Assembly(self.space, "linear"), []
        for component, fluctuation in zip(self.cell.components, self.solve()[1], strict=True):
            assembly.step[:], assembly.gradient_step[:] = fluctuation, unit_strain(component).rows
            snapshots.append(assembly.snapshot())
        return snapshots

    def _solve_all(self, tolerance: float, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        """C_ab is the energy product of two solutions, so its error is the square of theirs."""
        cell, space = self.cell, self.space
        assembly = Assembly(space, "linear")
        count = len(cell.components)
        matrix, fluctuations = np.zeros((count, count)), np.zeros((count, space.size))
        for b, component in enumerate(cell.components):
            stress, force = self._solve(assembly, component, fluctuations[b], tolerance)
            work = space.ranks.sum(fluctuations[: b + 1] @ force) / space.volume
            matrix[b, : b + 1] = matrix[: b + 1, b] = stress[cell.components[: b + 1]] + work
            if progress:
                progress()
        if not cell.periodic:
            matrix *= mirror_invariant(cell)
        return without_noise(matrix, space.moduli.softest) + 0.0, fluctuations

    def _solve(
        self, assembly: Assembly, component: int, u: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Conjugate gradients for one unit strain. Sets `u`; returns mean stress and residual."""
        space, ranks, volume = self.space, self.space.ranks, self.space.volume
        shear = AXES[component] if component > 2 and not self.cell.periodic else None
        direction = assembly.step
        direction.fill(0)
        assembly.gradient_step[:] = unit_strain(component).rows
        stress, force = assembly.evaluate(), assembly.force.copy()
        assembly.gradient_step.fill(0)

        energies, previous, descent = [stress[component]], np.inf, np.empty_like(force)
        for iteration in range(MAX_ITERATIONS):
            if iteration == space.patience and space.factorise():
                previous = np.inf
            descent[:] = space.preconditioner(shear)(force)
            residual = ranks.dot(force, descent)
            scale = max(energies[-1], 1e-4 * space.moduli.softest)
            # What the latest iterations gained estimates what is left to gain.
            window = max(1, iteration // 3)
            gained = energies[-window - 1] - energies[-1] if iteration >= window else np.inf
            if gained <= tolerance / 10 * scale or residual <= 1e-20 * scale * volume:
                self.iterations += iteration
                return stress, force
            direction *= residual / previous
            direction -= descent
            response = assembly.evaluate()
            length = residual / ranks.dot(direction, assembly.force)
            blas.daxpy(direction, u, a=length)
            blas.daxpy(assembly.force, force, a=length)
            stress, previous = stress + length * response, residual
            energies.append(energies[-1] - length * residual / volume)
        raise SolverError(f"the stiffness did not converge in {MAX_ITERATIONS} iterations")
