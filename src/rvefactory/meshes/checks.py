"""What a mesh must satisfy to be solved. Messages give positions in the file's coordinates."""

import numpy as np

from rvefactory.errors import InputError
from rvefactory.meshes.kinds import Kind
from rvefactory.meshes.mesh import position
from rvefactory.meshes.topology import pieces

FLAT = 1e-10
"""The least Jacobian determinant, over that of a cube as wide as the element."""
COINCIDENT = 1e-9
"""The distance within which two nodes are at one place, as a share of the longest edge."""


def oriented(
    kind: Kind, points: np.ndarray, elements: np.ndarray, regions: np.ndarray, numbers: np.ndarray
) -> np.ndarray:
    """The elements, with positive Jacobians. A whole region may be numbered the other way round.

    A region is a connected piece of elements with equal rows in `regions`.
    """
    volumes, least, greatest = kind.measure(points, elements)
    if (volumes < 0).any():
        region = np.unique(regions, axis=0, return_inverse=True)[1].reshape(-1, 1)
        nodes, apart = np.unique(region * len(points) + elements, return_inverse=True)
        apart = apart.reshape(elements.shape)
        piece = pieces(apart, len(nodes))[apart[:, 0]]
        backwards = (np.bincount(piece, np.sign(volumes)) < 0)[piece]
        least = np.where(backwards, -greatest, least)
        elements = np.where(backwards[:, None], elements[:, kind.mirrored], elements)
    floor = FLAT * np.ptp(points[elements], axis=1).max(axis=1) ** kind.dimension
    if (bad := np.flatnonzero(least <= floor)).size:
        first = bad[0]
        fault = "inverted" if least[first] < -floor[first] else "degenerate"
        others = f", and {bad.size - 1} more are inverted or degenerate" if bad.size > 1 else ""
        name = _name(points, elements, numbers, first)
        raise InputError(f"{name} is {fault}{others}. Mesh it again, more finely there")
    return elements


def require_no_overlap(
    kind: Kind, points: np.ndarray, elements: np.ndarray, numbers: np.ndarray
) -> None:
    """Neighbours run round their common facet in opposite senses, unless they lie on one side."""
    facets = elements[:, kind.facets].reshape(-1, len(kind.facets[0]))
    if kind.dimension == 3:
        from_lowest = (facets.argmin(axis=1)[:, None] + np.arange(3)) % facets.shape[1]
        facets = np.take_along_axis(facets, from_lowest, axis=1)
    order = np.lexsort(facets.T)
    if (twice := np.flatnonzero(~np.diff(facets[order], axis=0).any(axis=1))).size:
        pair = order[twice[0] : twice[0] + 2] // len(kind.facets)
        one, other = (_name(points, elements, numbers, element) for element in pair)
        raise InputError(f"{one} and {other} overlap: one is inverted, or a region is meshed twice")


def require_joined(points: np.ndarray) -> None:
    from scipy.spatial import KDTree

    distance = KDTree(points).query(points, k=2)[0][:, 1]
    if (double := np.flatnonzero(distance <= COINCIDENT * np.ptp(points, axis=0).max())).size:
        raise InputError(
            f"its parts are not joined: {double.size} nodes lie on top of others, as at "
            f"{position(points[double[0]])}. Merge them (in Gmsh, with BooleanFragments)"
        )


def _name(points: np.ndarray, elements: np.ndarray, numbers: np.ndarray, element: int) -> str:
    return f"element {numbers[element]} at {position(points[elements[element]].mean(axis=0))}"
