"""The polygonal hybrid stress element, on a rectangle with nodes along its edges.

Inside, the stress is P beta, in equilibrium by construction (Eq. 9 of the paper). Along the
outline, the displacement is L d, linear between nodes (Eq. 11). With

    H = integral of P' S P over the area (Eq. 14),
    G = integral of (n P)' L over the outline (Eq. 15),

the stress parameters are beta = H^-1 G d (Eq. 18) and the stiffness is G' H^-1 G (Eq. 22).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(4)  # exact for H and G


@dataclass(frozen=True)
class ScaledBoundaryElement:
    """Its 19 unknowns are x and y of the fluctuation at 8 slots, then the mean strain.

    Slots run anticlockwise from the origin. The even ones are corners, and the odd ones hold a
    hanging node or nothing. A node moves by its fluctuation plus the mean strain times its place.
    """

    nodes: np.ndarray
    """(nodes, 2)"""
    stiffness: np.ndarray
    """(19, 19)"""
    parameters: np.ndarray
    """(stress parameters, 19) gives beta."""

    def stress(self, points: np.ndarray) -> np.ndarray:
        """(points, 3, 19) gives the stress at (points, 2)."""
        return _stress_basis(points, self.nodes) @ self.parameters


@lru_cache(maxsize=4096)
def hybrid_element(
    width: float,
    height: float,
    hanging_x: float,
    hanging_y: float,
    pattern: int,
    elastic: tuple[float, ...],
) -> ScaledBoundaryElement:
    """Bits 0 to 3 of `pattern` add a node to the bottom, right, top and left edge.

    It lies at x = `hanging_x` or y = `hanging_y`. `elastic` is the 3 x 3 stiffness, flattened.
    """
    xs = (0, hanging_x, width, width, width, hanging_x, 0, 0)
    ys = (0, 0, 0, hanging_y, height, height, height, hanging_y)
    slots = [slot for slot in range(8) if slot % 2 == 0 or pattern >> (slot // 2) & 1]
    nodes = np.array([xs, ys], dtype=float).T[slots]
    displacement = np.zeros((len(slots), 2, 19))
    for node, (slot, (x, y)) in enumerate(zip(slots, nodes, strict=True)):
        displacement[node, :, 2 * slot : 2 * slot + 2] = np.eye(2)
        displacement[node, :, 16:] = [[x, 0, y / 2], [0, y, x / 2]]

    flexibility = _flexibility(nodes, np.linalg.inv(np.reshape(elastic, (3, 3))))
    leverage = _leverage(nodes) @ displacement.reshape(-1, 19)
    parameters = np.linalg.solve(flexibility, leverage)
    return ScaledBoundaryElement(nodes, leverage.T @ parameters, parameters)


def _stress_basis(points: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """P, (points, 3, parameters): (f_yy, f_xx, -f_xy) of the Airy functions f = x^i y^j.

    An element needs as many parameters as it has modes of deformation. Degree 3 gives 7, for
    four nodes; degree 5 gives 18, for up to eight.
    """
    degree = 3 if len(nodes) == 4 else 5
    i, j = np.array([(i, n - i) for n in range(2, degree + 1) for i in range(n + 1)]).T
    half = nodes.max(axis=0) / 2
    x, y = (points / half - 1).T[:, :, None]

    def monomial(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return x ** np.maximum(i, 0) * y ** np.maximum(j, 0)

    f_yy = j * (j - 1) * monomial(i, j - 2) * half[0] / half[1]
    f_xx = i * (i - 1) * monomial(i - 2, j) * half[1] / half[0]
    f_xy = i * j * monomial(i - 1, j - 1)
    return np.stack([f_yy, f_xx, -f_xy], axis=1)


def _flexibility(nodes: np.ndarray, compliance: np.ndarray) -> np.ndarray:
    """H."""
    half = nodes.max(axis=0) / 2
    points = (np.stack(np.meshgrid(_POINTS, _POINTS), axis=-1).reshape(-1, 2) + 1) * half
    weights = np.outer(_WEIGHTS, _WEIGHTS).ravel() * half.prod()
    basis = _stress_basis(points, nodes)
    return np.einsum("q,qai,qaj->ij", weights, basis, compliance @ basis)


def _leverage(nodes: np.ndarray) -> np.ndarray:
    """G."""
    along = (_POINTS + 1) / 2
    edges = np.roll(nodes, -1, axis=0) - nodes
    points = nodes[:, None] + along[:, None] * edges[:, None]
    basis = _stress_basis(points.reshape(-1, 2), nodes).reshape(len(nodes), len(along), 3, -1)
    xx, yy, xy = np.moveaxis(basis, 2, 0)
    normal_x, normal_y = edges[:, 1, None, None], -edges[:, 0, None, None]  # times the length
    traction = np.stack([xx * normal_x + xy * normal_y, xy * normal_x + yy * normal_y], axis=-1)
    at_start = np.einsum("q,eqid->ied", _WEIGHTS / 2 * (1 - along), traction)
    at_end = np.einsum("q,eqid->ied", _WEIGHTS / 2 * along, traction)
    return (at_start + np.roll(at_end, 1, axis=1)).reshape(-1, 2 * len(nodes))
