"""The stiffness of a periodic cell of one solid and voids, by PETSc's algebraic multigrid."""

import time

import numpy as np
from mpi4py import MPI
from petsc4py import PETSc

from rvefactory.cell import Cell
from rvefactory.fem.voxel.element import element_matrices
from rvefactory.fem.voxel.grid import Grid
from rvefactory.laws.linear import unit_strain


def run(cell: Cell, tolerance: float) -> tuple[list[np.ndarray], float]:
    """The matrix, and the CPU seconds of multigrid's set-up and solves. Assembly is left out."""
    (solid,), (elastic,) = cell.materials, cell.elastic_matrices()
    element, shape = element_matrices(cell, elastic), cell.labels.shape
    nodes, corners = np.unique(
        Grid(shape, True, MPI.COMM_SELF).corners(solid.elements), return_inverse=True
    )
    corners = corners.astype(PETSc.IntType)
    matrix = PETSc.Mat().createAIJ(3 * nodes.size, bsize=3, nnz=81, comm=MPI.COMM_SELF)
    held = element + 1e-10 * np.diag(element.diagonal())  # against translations and hinges
    for rows in np.array_split(corners, 100):
        matrix.setValuesBlockedRCV(rows, rows, np.tile(held.ravel(), (len(rows), 1)), addv=True)
    matrix.assemble()
    matrix.setOption(PETSc.Mat.Option.SPD, True)
    positions = PETSc.Vec().createWithArray(
        np.column_stack(np.unravel_index(nodes, shape)).ravel() * 1.0, bsize=3, comm=MPI.COMM_SELF
    )
    matrix.setNearNullSpace(PETSc.NullSpace().createRigidBody(positions))

    unknowns = (3 * corners[:, :, None] + np.arange(3)).ravel()
    offsets = np.indices((2, 2, 2)).reshape(3, -1).T
    forces = [element @ (offsets @ np.array(unit_strain(k).rows)).ravel() for k in range(6)]
    loads = np.array([-np.bincount(unknowns, np.tile(force, len(corners))) for force in forces])

    start = time.process_time()
    solver = PETSc.KSP().create(MPI.COMM_SELF)
    solver.setType("cg")
    solver.pc.setType("gamg")
    solver.setTolerances(rtol=tolerance)
    solver.setOperators(matrix)
    solutions, (solution, load) = [], matrix.createVecs()
    for values in loads:
        load.array = values
        solver.solve(load, solution)
        solutions.append(solution.array.copy())
    seconds = time.process_time() - start
    return [(elastic * len(corners) - loads @ np.transpose(solutions)) / cell.labels.size], seconds
