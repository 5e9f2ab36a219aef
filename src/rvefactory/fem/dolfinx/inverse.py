"""PETSc's inverse of the elastic stiffness: exact by Cholesky, or one cycle of multigrid."""

import numpy as np
from petsc4py import PETSc

from rvefactory.fem.dolfinx.domain import Domain

FACTORISED = {2: 2_000_000, 3: 25_000}
"""By dimension: up to this many unknowns, a Cholesky factor beats multigrid on one rank."""
FEW_LEVELS = 200_000
"""Unknowns of linear tetrahedra up to which smoothing the aggregates costs more than it saves."""
PLAIN_AGGREGATES = {
    "pc_gamg_agg_nsmooths": 0,
    "pc_gamg_threshold": 0.02,
    "mg_levels_pc_type": "pbjacobi",
}
PREFIX = "rvefactory_"

type Options = dict[str, object]


class Inverse:
    """`held` marks this rank's supported unknowns, and `positions` (nodes, d) are its nodes'."""

    def __init__(
        self,
        matrix: PETSc.Mat,
        domain: Domain,
        held: np.ndarray,
        positions: np.ndarray,
        exact: bool,
    ) -> None:
        """It takes over the matrix."""
        self.free, diagonal = ~held, matrix.getDiagonal()
        if domain.ranks.largest(held.view(np.int8)):
            first = matrix.getOwnershipRange()[0]
            matrix.zeroRowsColumns(first + np.flatnonzero(held).astype(PETSc.IntType))
        # Translations, and pieces that hang on a hinge, cost no energy; the shift holds them.
        matrix.setDiagonal(diagonal * (1 + 1e-10))
        matrix.setOption(PETSc.Mat.Option.SPD, True)
        self.force, self.solution = matrix.createVecs()
        self.method = PETSc.PC().create(matrix.comm)
        self.method.setOptionsPrefix(PREFIX)
        self.method.setOperators(matrix)
        if exact:
            options = _cholesky(matrix)
        elif domain.kind.order == 2:
            options = _on_corners(self.method, matrix, domain, positions)
        else:
            options = _aggregation(matrix, positions)
            if domain.kind.simplex and domain.dimension == 3 and matrix.size[0] <= FEW_LEVELS:
                options |= PLAIN_AGGREGATES

        database = PETSc.Options(PREFIX)
        for name, value in options.items():
            database[name] = value
        self.method.setFromOptions()
        self(np.zeros(held.size))  # inner solvers read their options on first use
        for name in options:
            del database[name]

    def __call__(self, force: np.ndarray) -> np.ndarray:
        np.multiply(force, self.free, out=self.force.array)
        self.method.apply(self.force, self.solution)
        return np.multiply(self.solution.array_r, self.free, dtype=np.float32)


def factor_pays(unknowns: int, domain: Domain) -> bool:
    """Every rank makes the whole factor, while they share the work of multigrid."""
    return unknowns * domain.ranks.comm.size <= FACTORISED[domain.dimension]


def _cholesky(matrix: PETSc.Mat) -> Options:
    """MUMPS would share the factor, but it deadlocks between nodes on MPICH's UCX transport."""
    options: Options = {"pc_type": "cholesky", "pc_factor_mat_solver_type": "cholmod"}
    if matrix.comm.size == 1:
        return options
    return {"pc_type": "redundant"} | {
        f"redundant_{name}": value for name, value in options.items()
    }


def _aggregation(matrix: PETSc.Mat, positions: np.ndarray) -> Options:
    """Algebraic multigrid, whose coarse levels move groups of nodes as rigid bodies."""
    coordinates = matrix.createVecLeft()
    coordinates.array[:] = positions.ravel()
    matrix.setNearNullSpace(PETSc.NullSpace().createRigidBody(coordinates))
    return {"pc_type": "gamg", "pc_gamg_coarse_eq_limit": 1000, "mg_levels_ksp_max_it": 1}


def _on_corners(
    method: PETSc.PC, matrix: PETSc.Mat, domain: Domain, positions: np.ndarray
) -> Options:
    """Two levels for quadratic elements: smoothing, and the linear elements on their corners."""
    interpolation, corners = domain.from_corners()
    linear = matrix.ptap(interpolation)
    linear.setOption(PETSc.Mat.Option.SPD, True)
    method.setType("mg")
    method.setMGLevels(2)
    method.setMGInterpolation(1, interpolation)
    method.getMGCoarseSolve().setOperators(linear)
    small = factor_pays(linear.size[0], domain)
    coarse = _cholesky(linear) if small else _aggregation(linear, positions[corners])
    smoothing: Options = {"mg_levels_pc_type": "pbjacobi", "mg_levels_ksp_max_it": 1}
    return smoothing | {f"mg_coarse_{name}": value for name, value in coarse.items()}
