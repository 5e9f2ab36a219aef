"""The initial stiffness of measured paths: found where they are linear, or given by the user.

Stiffness is (6, 6), for engineering shear. The columns of strains that never move are zero, so
the modulus of a uniaxial test stands alone on the diagonal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from rvefactory.config.data import GivenStiffness, Isotropic
from rvefactory.errors import InputError
from rvefactory.loading.measured import IDLE
from rvefactory.results import Response
from rvefactory.tensors.arrays import TRACE
from rvefactory.tensors.components import ENGINEERING, NAMES

TOLERANCE = 0.05
"""The relative misfit up to which rows are straight, and a material is isotropic."""
RESOLUTION = 1e-3
"""A smaller bend does not end the linear range."""
WALKS = 500
"""More paths than this add nothing to the fit."""
GIVE = (
    "Give it in the study's `data`: `stiffness: 200000` for a uniaxial test, "
    "`stiffness: {young: 200000, poisson: 0.3}`, or a matrix"
)


@dataclass(frozen=True)
class Fit:
    matrix: np.ndarray
    misfit: float
    conditioning: float
    """Near 0 where the paths leave some combination of its constants open."""


def fit_stiffness(walks: Sequence[Response]) -> np.ndarray:
    """Symmetric and positive definite. Isotropic where the paths fit that and say no more."""
    moved, stressed = _components(walks)
    slopes = [initial_slope(walk) for walk in walks[:: 1 + len(walks) // WALKS]]
    if not (pairs := [slope for slope in slopes if slope is not None]):
        raise InputError(
            "data.paths: no path starts with a linear range of at least two rows, so the initial "
            f"stiffness is unknown. {GIVE}"
        )
    strain, stress = np.swapaxes(pairs, 0, 1)
    unit, kept = np.eye(6), np.outer(moved | stressed, moved)
    entries = [np.outer(a, b) + np.outer(b, a) for a, b in combinations_with_replacement(unit, 2)]
    general = _fit(strain, stress, np.array(entries) * kept)
    isotropic = _fit(strain, stress, np.array([np.outer(TRACE, TRACE), np.diag(1 + TRACE)]) * kept)
    for fit, trusted in (
        (general, general.conditioning > 0.1),
        (isotropic, isotropic.conditioning > 0.01 and isotropic.misfit < TOLERANCE),
        (general, general.conditioning > max(1e-3, 10 * general.misfit)),
    ):
        if trusted and _is_definite(fit.matrix[np.ix_(moved, moved)]):
            return fit.matrix
    cause = (
        "is not positive definite (check the signs and the order of the columns)"
        if general.conditioning > 0.1
        else f"is left open: the paths move {_names(moved)}, but start in too few directions"
    )
    raise InputError(f"data.paths: the initial stiffness {cause}. {GIVE}")


def initial_slope(walk: Response) -> np.ndarray | None:
    """(2, 6) an engineering strain of norm 1 and its stress, along the path's linear start.

    That is the stretch, from the start, whose straight line is the most certain: more rows
    average the noise out, until they bend. None if the path bends at its very first row.
    """
    rows = np.stack([walk.strain * ENGINEERING, walk.stress], axis=1)
    rows = np.concatenate([np.zeros((1, 2, 6)), rows])
    load = np.linalg.norm(rows[:, 1], axis=1)
    # Rows that set a new highest stress: this leaves out unloading, and noise before the start.
    rising = np.append(True, load[1:] > np.maximum.accumulate(load)[:-1].clip(IDLE * load.max()))
    rows, load = rows[rising], load[rising]
    ends = np.unique(np.geomspace(1, len(load), 150).round().astype(int))
    ends = ends[(ends > 2) & (load[ends - 1] > 4 * IDLE * load[-1])]
    doubt = {end: _doubt(rows[:end], load[:end]) for end in ends}
    if np.isfinite(min(doubt.values(), default=np.inf)):
        end = min(doubt, key=doubt.__getitem__)
        # Grips settle at the lowest loads, and the highest may have begun to yield.
        inner = slice(*np.searchsorted(load, np.multiply([0.1, 0.9], load[end - 1])))
        used = inner if len(load[inner]) > 4 else slice(end)
        slope = _line(rows[used], load[used])[0]
    elif len(load) > 2 and any(_parallel(*pair) for pair in rows[1:3].swapaxes(0, 1)):
        return None
    else:  # it turns at once, and its first row is all there is
        slope = rows[1]
    size = np.linalg.norm(slope[0])
    return slope / size if size else None


def given_stiffness(
    given: GivenStiffness, walks: Sequence[Response], plane: str | None
) -> np.ndarray:
    """A solid's full stiffness is relaxed on the sides that the tests leave free."""
    moved, stressed = _components(walks)
    if isinstance(given, Isotropic):
        poisson = given.poisson
        compliance = (1 + poisson) * np.diag(2 - TRACE) - poisson * np.outer(TRACE, TRACE)
        matrix = given.young * np.linalg.inv(compliance)
    else:
        rows, size = given if isinstance(given, tuple) else ((given,),), moved.sum()
        if len(rows) not in (size, 6) or any(len(row) != len(rows) for row in rows):
            raise InputError(
                f"data.stiffness: the paths move {_names(moved)}, so give {{young, poisson}}, or "
                f"a matrix of {size} x {size} in that order"
            )
        matrix = np.array(rows)
    if np.abs(matrix - matrix.T).max() > 1e-3 * matrix.max() or not _is_definite(matrix):
        raise InputError("data.stiffness: the matrix must be symmetric and positive definite")
    held = np.ix_(moved, moved)
    if len(matrix) == 6:
        held = np.ix_(*[moved | stressed | (np.arange(6) == 2) & (plane == "strain")] * 2)
        matrix = np.linalg.inv(np.linalg.inv(matrix)[held])
    stiffness = np.zeros((6, 6))
    stiffness[held] = (matrix + matrix.T) / 2
    return stiffness * moved


def _components(walks: Sequence[Response]) -> tuple[np.ndarray, np.ndarray]:
    """Which of the six have any strain, and which any stress."""
    peaks = np.abs(np.concatenate([np.stack([w.strain, w.stress], axis=1) for w in walks])).max(0)
    moved, stressed = peaks > 1e-9 * peaks.max(axis=1, keepdims=True)
    return moved, stressed


def _line(rows: np.ndarray, load: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows (n, 2, 6) against the load: the slope, the rows about their mean, and the residual."""
    centred, load = rows - rows.mean(axis=0), load - load.mean()
    slope = np.tensordot(load, centred, 1) / (load @ load)
    return slope, centred, centred - load[:, None, None] * slope


def _doubt(rows: np.ndarray, load: np.ndarray) -> float:
    """The relative standard error of a line through the rows; infinite if they bend."""
    _, centred, residual = _line(rows, load)
    residual = residual / (np.linalg.norm(centred, axis=(0, 2))[:, None] + 1e-300)
    misfit = np.linalg.norm(residual)
    # Noise changes from row to row, and a bend does not (Durbin and Watson's statistic).
    is_noise = len(rows) > 10 and np.linalg.norm(np.diff(residual, axis=0)) > misfit
    if misfit > (0.5 if is_noise else TOLERANCE) or not centred[:, 0].any():
        return np.inf
    spare = len(rows) - 2  # with few of these, noise may line up by chance
    return float((misfit * (1 + 10 / spare**2) + RESOLUTION) / np.sqrt(spare))


def _parallel(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(a @ b > 0.9999 * np.linalg.norm(a) * np.linalg.norm(b))


def _fit(strain: np.ndarray, stress: np.ndarray, terms: np.ndarray) -> Fit:
    """The sum of the matrices `terms`, each with its own factor, that fits best."""
    terms = np.array([term / np.linalg.norm(term) for term in terms if term.any()])
    design = (strain @ terms.mT).reshape(len(terms), -1).T
    factors, _, rank, singular = np.linalg.lstsq(design, stress.ravel())
    matrix = np.tensordot(factors, terms, 1)
    misfit = np.linalg.norm(strain @ matrix.T - stress) / np.linalg.norm(stress)
    return Fit(matrix, float(misfit), singular[-1] / singular[0] if rank == len(terms) else 0.0)


def _is_definite(matrix: np.ndarray) -> bool:
    values = np.linalg.eigvalsh(matrix)
    return bool(values[0] > 1e-9 * abs(values[-1]))


def _names(among: np.ndarray) -> str:
    return ", ".join(np.array(NAMES)[among])
