"""What a solver returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stiffness:
    """The initial effective stiffness of a cell."""

    matrix: np.ndarray
    """(6, 6), or (3, 3) for a 2-D cell; it multiplies engineering shear."""
    porosity: float
    """The share of voxels that are void, floating islands not included."""
    islands: int = 0
    """How many floating pieces of solid were dropped."""


@dataclass(frozen=True)
class Response:
    """A row for each converged increment of a path. Tensors always have six components."""

    time: np.ndarray
    """(n,)"""
    strain: np.ndarray
    """(n, 6) tensor strain, logarithmic at finite strain."""
    stress: np.ndarray
    """(n, 6) mean Cauchy stress."""
    plastic_work: np.ndarray
    """(n,) cumulative, for unit reference volume; constant over an increment without yield."""
    viscous_loss: np.ndarray
    """(n,) cumulative, for unit reference volume."""
    failure: str = ""
    """Why the path stopped early; empty when every increment converged."""
    volume_ratio_min: float = 1.0
    """The smallest volume ratio J of any voxel along the path."""
    iterations: int = 0

    @property
    def dissipation(self) -> np.ndarray:
        return self.plastic_work + self.viscous_loss
