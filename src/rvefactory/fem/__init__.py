"""Finite-element solvers for a cell.

The displacement is u = H X + w: a mean gradient H, which the strain prescribes, and a fluctuation
w that is periodic, or held by the supports of a confined cell. Equilibrium is the weak form

    integral of P(H + grad w) : grad v dV = 0    for every admissible v,

with P the stress that the laws give. The result is the mean Cauchy stress,

    sigma = 1 / (det(1 + H) V) integral of P F^T dV,

over the cell's volume V, voids included. At small strain P is sigma, and F and its determinant
are 1. This package holds all that does not depend on the mesh. `voxel` and `dolfinx` each supply a
`Discretisation`.
"""

from rvefactory.fem.equilibrium import NotConverged
from rvefactory.fem.solver import CellSolver

__all__ = ["CellSolver", "NotConverged"]
