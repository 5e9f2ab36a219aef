"""Reference elements, with their nodes in VTK's order.

An element is the map x = sum N_a(s) x_a from the unit simplex, or from the cube [-1, 1]^d. Its
Jacobian determinant is a polynomial, so a few values give it everywhere, and its exact integral.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

BATCH = 2_000_000
"""Numbers in a temporary array."""


@dataclass(frozen=True, eq=False)
class Kind:
    corners: np.ndarray
    """(corners, d) reference coordinates."""
    facets: list[list[int]]
    """The corners of each edge in 2-D, or of each face in 3-D, all in one sense of rotation."""
    between: list[list[int]]
    """For each further node, the corners that it lies midway between."""

    @property
    def dimension(self) -> int:
        return self.corners.shape[1]

    @property
    def simplex(self) -> bool:
        return len(self.corners) == self.dimension + 1

    @property
    def order(self) -> int:
        return 2 if self.between else 1

    @cached_property
    def nodes(self) -> np.ndarray:
        return np.array([*self.corners, *(self.corners[c].mean(axis=0) for c in self.between)])

    @cached_property
    def mirrored(self) -> np.ndarray:
        """The order of nodes that gives the same element, numbered the other way round."""
        swapped = self.nodes[:, [1, 0, 2][: self.dimension]]
        return (swapped[:, None] == self.nodes).all(axis=2).argmax(axis=1)

    def shape(self, at: np.ndarray) -> np.ndarray:
        """N_a at reference points: (points, nodes)."""
        powers, coefficients = self._polynomials
        return _monomials(at, powers) @ coefficients

    def gradients(self, at: np.ndarray) -> np.ndarray:
        """dN_a / ds_j at reference points: (points, nodes, d)."""
        powers, coefficients = self._polynomials
        slopes = [
            (powers[:, axis] * _monomials(at, np.maximum(powers - step, 0))) @ coefficients
            for axis, step in enumerate(np.eye(self.dimension, dtype=int))
        ]
        return np.stack(slopes, axis=-1)

    def outside(self, at: np.ndarray) -> np.ndarray:
        """How far reference points lie outside the element; negative within."""
        if self.simplex:
            return np.maximum(-at.min(axis=1), at.sum(axis=1) - 1)
        return (np.abs(at).max(axis=1) - 1) / 2

    def measure(self, points: np.ndarray, elements: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each element's signed volume, and its least and greatest Jacobian determinant."""
        gradients, weights, to_probes = self._determinant_rule
        results = np.empty((3, len(elements)))
        step = BATCH // max(to_probes.shape[1], 9 * len(weights))
        for start in range(0, len(elements), step):
            nodes = points[elements[start : start + step]]
            jacobians = np.tensordot(nodes - nodes[:, :1], gradients, (1, 1))
            values = _determinants(jacobians.transpose(1, 3, 0, 2))
            probes = values @ to_probes
            results[:, start : start + step] = values @ weights, probes.min(1), probes.max(1)
        return tuple(results)

    @cached_property
    def _polynomials(self) -> tuple[np.ndarray, np.ndarray]:
        powers = self._powers(self.order)
        if len(powers) > len(self.nodes):  # serendipity elements square one coordinate at most
            powers = powers[(powers == 2).sum(axis=1) <= 1]
        return powers, np.linalg.inv(_monomials(self.nodes, powers))

    @cached_property
    def _determinant_rule(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Gradients on a lattice, its weights, and interpolation to one three times as fine."""
        d = self.dimension
        degree = d * (self.order - 1) if self.simplex else d * self.order - 1
        powers, lattice = self._powers(degree), self._lattice(degree)
        if self.simplex:
            factorials = np.cumprod([1, *range(1, degree + d + 1)])
            integrals = factorials[powers].prod(axis=1) / factorials[powers.sum(axis=1) + d]
        else:
            integrals = np.prod(2 * (powers % 2 == 0) / (powers + 1), axis=1)
        fit = np.linalg.inv(_monomials(lattice, powers))
        probes = _monomials(self._lattice(3 * degree), powers)
        return self.gradients(lattice), integrals @ fit, (probes @ fit).T

    def _powers(self, degree: int) -> np.ndarray:
        powers = np.array(list(itertools.product(range(degree + 1), repeat=self.dimension)))
        return powers[powers.sum(axis=1) <= degree] if self.simplex else powers

    def _lattice(self, degree: int) -> np.ndarray:
        unit = self._powers(degree) / max(degree, 1)
        return unit if self.simplex else 2 * unit - 1


def _monomials(at: np.ndarray, powers: np.ndarray) -> np.ndarray:
    tables = (np.vander(column, powers.max() + 1, increasing=True) for column in at.T)
    factors = [table[:, power] for table, power in zip(tables, powers.T, strict=True)]
    return np.prod(factors, axis=0)


def _determinants(j: np.ndarray) -> np.ndarray:
    """Of matrices whose indices come first."""
    if len(j) == 2:
        return j[0, 0] * j[1, 1] - j[0, 1] * j[1, 0]
    cycles = (0, 1, 2), (1, 2, 0), (2, 0, 1)
    return np.sum([j[0, a] * (j[1, b] * j[2, c] - j[1, c] * j[2, b]) for a, b, c in cycles], axis=0)


def _groups(text: str) -> list[list[int]]:
    return [[int(corner) for corner in group] for group in text.split()]


_SQUARE = [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)]
_TRIANGLE = np.eye(3, 2, -1), _groups("01 12 20")
_QUAD = np.array(_SQUARE), _groups("01 12 23 30")
_TETRA = np.eye(4, 3, -1), _groups("021 013 123 203")
_CUBE = np.array([(*xy, z) for z in (-1, 1) for xy in _SQUARE])
_HEXAHEDRON = _CUBE, _groups("0473 1265 0154 3762 0321 4567")
_CUBE_EDGES = _groups("01 12 23 30 45 56 67 74 04 15 26 37")

KINDS = {
    "triangle": Kind(*_TRIANGLE, []),
    "triangle6": Kind(*_TRIANGLE, _TRIANGLE[1]),
    "quad": Kind(*_QUAD, []),
    "quad8": Kind(*_QUAD, _QUAD[1]),
    "quad9": Kind(*_QUAD, _QUAD[1] + _groups("0123")),
    "tetra": Kind(*_TETRA, []),
    "tetra10": Kind(*_TETRA, _groups("01 12 20 03 13 23")),
    "hexahedron": Kind(*_HEXAHEDRON, []),
    "hexahedron20": Kind(*_HEXAHEDRON, _CUBE_EDGES),
    "hexahedron27": Kind(*_HEXAHEDRON, _CUBE_EDGES + _HEXAHEDRON[1] + _groups("01234567")),
}
