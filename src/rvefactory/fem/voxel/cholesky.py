"""A preconditioner: the Cholesky factor of the cell's own elastic stiffness matrix."""

import math

import numpy as np
from mpi4py import MPI

from rvefactory.cell import Cell
from rvefactory.fem.discretisation import held_axes
from rvefactory.fem.voxel.element import element_matrices
from rvefactory.fem.voxel.grid import Grid


def affordable(cell: Cell) -> bool:
    """Every rank holds the whole factor, whose size grows with the cell's smallest section."""
    shape = sorted(cell.labels.shape)
    if len(shape) == 2:
        return math.prod(shape) <= 1200**2
    section = shape[0] * shape[1] * (2 if cell.periodic else 1)
    return section <= 512 and section * math.prod(shape) <= 2e7


class Cholesky:
    def __init__(self, cell: Cell, grid: Grid, shear: tuple[int, int] | None) -> None:
        from scipy import sparse
        from sksparse.cholmod import cho_factor

        self.grid, dimension = grid, grid.dimension
        whole = Grid(grid.shape, grid.periodic, MPI.COMM_SELF)
        matrix = sparse.csc_array((whole.size, whole.size))
        for material, elastic in zip(cell.materials, cell.elastic_matrices(), strict=True):
            unknowns = whole.corners(material.elements)[:, :, None] * dimension + np.arange(
                dimension, dtype=np.int32
            )
            unknowns = unknowns.reshape(len(unknowns), -1)
            triplets = (element_matrices(cell, elastic), unknowns[:, :, None], unknowns[:, None, :])
            values, rows, columns = (part.ravel() for part in np.broadcast_arrays(*triplets))
            matrix += sparse.coo_array((values, (rows, columns)), matrix.shape).tocsc()

        free = (matrix.diagonal() > 0).reshape(*whole.node_shape, dimension)
        if not grid.periodic:
            for component, axis in np.argwhere(held_axes(dimension, shear)):
                np.moveaxis(free[..., component], axis, 0)[[0, -1]] = False
        self.free = np.flatnonzero(free)
        matrix = matrix[self.free][:, self.free]
        # Translations, and pieces that hang on a hinge, cost no energy; the shift holds them.
        self.factor = cho_factor(matrix + sparse.diags_array(1e-10 * matrix.diagonal()).tocsc())
        first = grid.first_plane * math.prod(grid.node_shape[1:]) * dimension
        self.solution = np.zeros(whole.size, np.float32)
        self.owned = self.solution[first : first + grid.size]

    def __call__(self, force: np.ndarray) -> np.ndarray:
        solution = self.factor.solve(self.grid.ranks.gather(force)[self.free])
        if self.grid.periodic:  # the shift turns a rounding error into a long translation
            nodes = solution.reshape(-1, self.grid.dimension)
            nodes -= nodes.mean(axis=0)
        self.solution[self.free] = solution
        return self.owned
