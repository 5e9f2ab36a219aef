"""A loading path: what is prescribed at the end of each increment."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LoadPath:
    """It starts unloaded at time 0, and each of its n rows ends one increment."""

    time: np.ndarray
    """(n,), never decreasing."""
    strain: np.ndarray
    """(n, 6) tensor strain; at finite strain F = exp(strain). Zero where stress is prescribed."""
    stress: np.ndarray | None = None
    """(n, 6) prescribed Cauchy stress, NaN where the strain is prescribed."""
    gradient: np.ndarray | None = None
    """(n, 3, 3) deformation gradients. They then drive the cell, and `strain` holds ln U."""
