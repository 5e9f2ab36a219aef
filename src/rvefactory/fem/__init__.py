"""The finite-element solver for voxel cells."""

from rvefactory.fem.equilibrium import NotConverged
from rvefactory.fem.solver import CellSolver

__all__ = ["CellSolver", "NotConverged"]
