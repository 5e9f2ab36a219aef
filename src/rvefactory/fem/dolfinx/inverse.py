"""PETSc's inverse of the elastic stiffness: exact by Cholesky, or one cycle of multigrid."""

import numpy as np
from petsc4py import PETSc


class Inverse:
    """`held` marks this rank's supported unknowns, and `positions` (nodes, d) are its nodes'."""

    def __init__(
        self, stiffness: PETSc.Mat, held: np.ndarray, positions: np.ndarray, factorise: bool
    ) -> None:
        matrix, self.free = stiffness.copy(), ~held
        diagonal = matrix.getDiagonal()
        rows = matrix.getOwnershipRange()[0] + np.flatnonzero(held).astype(PETSc.IntType)
        matrix.zeroRowsColumns(rows)
        # Translations, and pieces that hang on a hinge, cost no energy; the shift holds them.
        matrix.setDiagonal(diagonal * (1 + 1e-10))
        matrix.setOption(PETSc.Mat.Option.SPD, True)
        self.force, self.solution = matrix.createVecs()
        self.method = PETSc.PC().create(matrix.comm)
        self.method.setOperators(matrix)
        if factorise:
            self._cholesky(matrix)
        else:
            self._multigrid(matrix, positions)

    def _cholesky(self, matrix: PETSc.Mat) -> None:
        self.method.setType("cholesky")
        self.method.setFactorSolverType("mumps")
        self._set_up({})

    def _multigrid(self, matrix: PETSc.Mat, positions: np.ndarray) -> None:
        coordinates = matrix.createVecLeft()
        coordinates.array[:] = positions.ravel()
        matrix.setNearNullSpace(PETSc.NullSpace().createRigidBody(coordinates))
        self.method.setType("gamg")
        self._set_up({})

    def _set_up(self, options: dict[str, object]) -> None:
        self.method.setOptionsPrefix(prefix := "rvefactory_")
        database = PETSc.Options(prefix)
        for name, value in options.items():
            database[name] = value
        self.method.setFromOptions()
        self.method.setUp()
        for name in options:
            del database[name]

    def __call__(self, force: np.ndarray) -> np.ndarray:
        np.multiply(force, self.free, out=self.force.array)
        self.method.apply(self.force, self.solution)
        return np.multiply(self.solution.array_r, self.free, dtype=np.float32)
