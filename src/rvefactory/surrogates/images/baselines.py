"""What a network must beat: estimates from the phases' volume fractions alone."""

import numpy as np


def porosity_terms(fractions: np.ndarray) -> np.ndarray:
    """(images, terms) of a quadratic in each fraction; with two phases, in the porosity."""
    return np.column_stack([np.ones(len(fractions)), fractions[:, 1:], fractions[:, 1:] ** 2])


def fit_porosity(fractions: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least-squares coefficients of `porosity_terms`."""
    defined = np.isfinite(values)
    return np.linalg.lstsq(porosity_terms(fractions[defined]), values[defined])[0]


def mori_tanaka(fractions: np.ndarray, phases: np.ndarray, host: int) -> np.ndarray:
    """(images, m, m) for round inclusions of every phase in the isotropic part of phase `host`.

    C = <(C_p + C*)^-1>^-1 - C*, where C* is Hill's constraint tensor of a circle or a sphere.
    """
    d = 2 if phases.shape[1] == 3 else 3
    normal = (np.arange(phases.shape[1]) < d).astype(float)
    volumetric = np.outer(normal, normal)
    deviatoric = np.diag(1 + normal) - 2 / d * volumetric
    bulk = normal @ phases[host] @ normal / d**2
    shear = ((2 - normal) @ phases[host].diagonal() - d * bulk) / (2 * (len(normal) - 1))
    bulk_constraint = 2 * (d - 1) / d * shear
    shear_constraint = shear * (d * bulk / 2 + (d + 1) * (d - 2) / d * shear) / (bulk + 2 * shear)
    constraint = bulk_constraint * volumetric + shear_constraint * deviatoric
    return (
        np.linalg.inv(np.tensordot(fractions, np.linalg.inv(phases + constraint), 1)) - constraint
    )
