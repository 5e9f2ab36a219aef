"""A loading path: what is prescribed at the end of each increment."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rvefactory.tensors.arrays import log_stretch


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


def from_rest(rows: np.ndarray, rest: np.ndarray | float = 0.0) -> np.ndarray:
    """The rows, after one more for the unloaded state."""
    return np.concatenate([np.broadcast_to(rest, (1, *rows.shape[1:])), rows])


def subdivide(rows: np.ndarray, shares: np.ndarray, rest: np.ndarray | float = 0.0) -> np.ndarray:
    """Interpolate linearly: `shares` (n, m) says how far along each of n steps its m rows lie."""
    shares = shares.reshape(shares.shape + (1,) * (rows.ndim - 1))
    start, end = from_rest(rows, rest)[:-1, None], rows[:, None]
    # Measured from the end, so that the given rows and every hold come out exactly.
    return (end - (1 - shares) * (end - start)).reshape(-1, *rows.shape[1:])


def between(start: np.ndarray, end: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(m, 3, 3) deformation gradients on the way from one to another.

    The velocity gradient is constant, which keeps a simple shear, a rigid turn and a stretch what
    they are. Past a right angle, the turn and the stretch each go at a constant rate.
    """
    from scipy.linalg import expm, logm, polar
    from scipy.spatial.transform import Rotation

    step = end @ np.linalg.inv(start)
    rotation, stretch = polar(step)
    if np.trace(rotation) > 1 + 1e-6:
        return expm(shares[:, None, None] * logm(step).real) @ start
    turns = Rotation.from_rotvec(np.outer(shares, Rotation.from_matrix(rotation).as_rotvec()))
    return turns.as_matrix() @ expm(shares[:, None, None] * logm(stretch).real) @ start


def refine(path: LoadPath, factor: int) -> LoadPath:
    """Cut each increment into `factor` equal ones. Rows [factor - 1 :: factor] are the old ones."""
    shares = np.tile(np.arange(1, factor + 1) / factor, (len(path.time), 1))
    time = subdivide(path.time, shares)
    if path.gradient is not None:
        rows = pairwise(from_rest(path.gradient, np.eye(3)))
        gradient = np.concatenate([[*between(a, b, shares[0, :-1]), b] for a, b in rows])
        return LoadPath(time, log_stretch(gradient), gradient=gradient)
    stress = None if path.stress is None else subdivide(path.stress, shares)
    return LoadPath(time, subdivide(path.strain, shares), stress)
