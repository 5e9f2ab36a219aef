"""The cell's linear response: its effective stiffness, and the preconditioner that suits it."""

from collections.abc import Callable

import numpy as np
from mpi4py import MPI
from scipy.linalg import blas

from rvefactory.cell import Cell, mean_matrix
from rvefactory.errors import SolverError
from rvefactory.fem.voxel import cholesky
from rvefactory.fem.voxel.assembly import Assembly, element_matrices
from rvefactory.fem.voxel.green import Green
from rvefactory.fem.voxel.grid import Grid
from rvefactory.laws.linear import unit_strain
from rvefactory.results import without_noise
from rvefactory.tensors.components import AXES

type Preconditioner = Callable[[np.ndarray], np.ndarray]
type Progress = Callable[[], object] | None
type Shear = tuple[int, int] | None

MAX_ITERATIONS = 20_000
FFT_PATIENCE = {2: 100, 3: 60}
"""By dimension: the iterations of one load case past which a Cholesky factor is the cheaper."""


class Elasticity:
    def __init__(self, cell: Cell, comm: MPI.Comm) -> None:
        self.cell, self.grid = cell, Grid(cell.labels.shape, cell.periodic, comm)
        self.factorise = False
        self.iterations = 0
        self._solution: tuple[np.ndarray, np.ndarray] | None = None
        self._latest: tuple[tuple, Preconditioner] | None = None

        matrices = np.array([mean_matrix(material, cell.plane) for material in cell.materials])
        moduli = np.linalg.eigvalsh(matrices)
        self.softest, self.stiffest = float(moduli.min()), float(moduli.max())
        # The phases' typical stiffness, without the couplings that a mirror would reverse.
        sizes = [material.voxels.size for material in cell.materials]
        scales = np.exp(np.log(moduli).mean(axis=1))
        typical = np.average(matrices / scales[:, None, None], axis=0, weights=sizes)
        self.reference = (
            typical * mirror_invariant(cell) * np.exp(np.average(np.log(scales), weights=sizes))
        )

    def preconditioner(self, shear: Shear = None) -> Preconditioner:
        key = (shear, self.factorise)
        if self._latest is None or self._latest[0] != key:
            self._latest = None  # free it before the next is built
            if self.factorise:
                self._latest = key, cholesky.Cholesky(self.cell, self.grid, shear)
            else:
                self._latest = (
                    key,
                    Green(self.grid, element_matrices(self.cell, self.reference), shear),
                )
        return self._latest[1]

    def solve(self, progress: Progress = None) -> tuple[np.ndarray, np.ndarray]:
        """The stiffness matrix, and the fluctuation under each unit strain.

        C_ab is the energy product of two solutions, so its error is the square of theirs.
        """
        if self._solution:
            return self._solution
        cell, grid = self.cell, self.grid
        assembly = Assembly(cell, grid, "linear")
        count = len(cell.components)
        matrix, fluctuations = np.zeros((count, count)), np.zeros((count, grid.size))
        for b, component in enumerate(cell.components):
            stress, force = self._solve(assembly, component, fluctuations[b])
            work = grid.sum(fluctuations[: b + 1] @ force) / cell.labels.size
            matrix[b, : b + 1] = matrix[: b + 1, b] = stress[cell.components[: b + 1]] + work
            if progress:
                progress()
        if not cell.periodic:
            matrix *= mirror_invariant(cell)
        self._solution = without_noise(matrix, self.softest) + 0.0, fluctuations
        return self._solution

    def _solve(
        self, assembly: Assembly, component: int, u: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Conjugate gradients for one unit strain. Sets `u`; returns mean stress and residual."""
        grid, voxels = self.grid, self.cell.labels.size
        shear = AXES[component] if component > 2 and not grid.periodic else None
        direction = assembly.step
        direction.fill(0)
        assembly.gradient_step[:] = unit_strain(component).rows
        stress, force = assembly.evaluate(), assembly.force.copy()
        assembly.gradient_step.fill(0)

        energies, previous, descent = [stress[component]], np.inf, np.empty_like(force)
        for iteration in range(MAX_ITERATIONS):
            if iteration == FFT_PATIENCE[grid.dimension] and not self.factorise:
                self.factorise = cholesky.affordable(self.cell)
                previous = np.inf if self.factorise else previous
            descent[:] = self.preconditioner(shear)(force)
            residual = grid.dot(force, descent)
            scale = max(energies[-1], 1e-4 * self.softest)
            # What the latest iterations gained estimates what is left to gain.
            window = max(1, iteration // 3)
            gained = energies[-window - 1] - energies[-1] if iteration >= window else np.inf
            if (
                gained <= self.cell.settings.tolerance / 10 * scale
                or residual <= 1e-20 * scale * voxels
            ):
                self.iterations += iteration
                return stress, force
            direction *= residual / previous
            direction -= descent
            response = assembly.evaluate()
            length = residual / grid.dot(direction, assembly.force)
            blas.daxpy(direction, u, a=length)
            blas.daxpy(assembly.force, force, a=length)
            stress, previous = stress + length * response, residual
            energies.append(energies[-1] - length * residual / voxels)
        raise SolverError(f"the stiffness did not converge in {MAX_ITERATIONS} iterations")


def mirror_invariant(cell: Cell) -> np.ndarray:
    """Which entries of a stiffness matrix stay the same when the cell is mirrored."""
    normal = np.less(cell.components, 3)
    return np.outer(normal, normal) | np.eye(len(normal), dtype=bool)
