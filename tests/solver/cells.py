"""Cells and paths that the solver's tests share."""

import numpy as np

from rvefactory import api
from rvefactory.loading import LoadPath, refine
from rvefactory.tensors.arrays import log_stretch

YOUNG, POISSON = 3000.0, 0.3
BULK, SHEAR = YOUNG / (3 - 6 * POISSON), YOUNG / (2 + 2 * POISSON)
ELASTIC = {"law": "elastic", "young": YOUNG, "poisson": POISSON}
J2 = ELASTIC | {"law": "j2", "yield_stress": 50, "hardening": 1000}
TERMS = [{"g": 0.25, "tau": tau} for tau in (0.1, 1.0, 10.0)]
PRONY = ELASTIC | {"law": "prony", "terms": TERMS}
FIELD = {"young": {"mean": YOUNG, "kappa": 2}, "poisson": 0.45}
AS_GIVEN = {"step_tolerance": None}
"""For comparisons at equal increments."""
NORMAL = np.array([1, 1, 1, 0, 0, 0])
ENGINEERING = 2 - NORMAL
CORNERS = [[0.03, -0.015, -0.01, 0, 0, 0], [0.02, -0.01, 0, 0.02, -0.01, 0.005]]


def block(phase, shape=(2, 2, 2), **settings):
    cell = {"microstructure": {"shape": shape}, "phases": {0: phase}, "kinematics": "small"}
    return api.load_cell(cell | settings)


def two_phase(labels, matrix, inclusion, **settings):
    cell = {"phases": {0: matrix, 1: inclusion}, "boundary": "periodic", "kinematics": "small"}
    return api.load_cell(cell | settings, labels)


def ball(shape, radius=0.35):
    offsets = (np.indices(shape).T + 0.5) / shape - 0.5
    return ((offsets**2).sum(axis=-1) < radius**2).T.astype(np.uint8)


def speckle(shape, seed=0, share=0.3):
    return (np.random.default_rng(seed).random(shape) < share).astype(np.uint8)


def path(corners=CORNERS, increments=4, stress=None, times=None):
    """Straight from corner to corner. `stress` rows are NaN where strain is prescribed."""
    corners = np.array(corners, float)
    times = np.arange(1.0, len(corners) + 1) if times is None else np.array(times, float)
    stress = None if stress is None else np.broadcast_to(np.array(stress, float), corners.shape)
    return refine(LoadPath(times, corners, stress), increments)


def gradient_path(gradients):
    gradients = np.array(gradients)
    return LoadPath(np.arange(1.0, len(gradients) + 1), log_stretch(gradients), gradient=gradients)


def uniaxial(strains, increments=10):
    return path([[strain, 0, 0, 0, 0, 0] for strain in strains], increments, [np.nan] + [0] * 5)


def hooke(strain):
    volume = strain[..., :3].sum(axis=-1, keepdims=True)
    return 2 * SHEAR * (strain - volume / 3 * NORMAL) + BULK * volume * NORMAL


def error(found, expected):
    """The largest difference, as a share of the peak."""
    return np.abs(found - expected).max() / np.abs(expected).max()
