"""The bilinear pixel and the trilinear voxel, with two Gauss points along each axis.

Corners and points are numbered like a flattened array of shape (2, ..., 2). Everything here
works on floats, arrays or symbols alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import basix
import numpy as np

from rvefactory.laws.scalar import Scalar
from rvefactory.laws.tensor import Tensor, sym, trace

type Nodal = Sequence[Sequence[Scalar]]
"""A vector field on one voxel, indexed [component][corner]."""


@cache
def _far_weight() -> float:
    """The shape function of an edge's far end, at its near Gauss point."""
    points, _ = basix.make_quadrature(basix.CellType.interval, 2)
    edge = basix.create_element(basix.ElementFamily.P, basix.CellType.interval, 1)
    return float(edge.tabulate(0, points).min())


@dataclass(frozen=True)
class Element:
    edges: tuple[float, ...]
    bbar: bool
    plane_stress: bool

    @property
    def dimension(self) -> int:
        return len(self.edges)

    @property
    def points(self) -> range:
        return range(2**self.dimension)

    def gradients(self, field: Nodal) -> list[Tensor]:
        """grad u at each point, by sum factorisation."""
        rows = [[self._slopes(values, axis) for axis in range(len(field))] for values in field]
        return [
            Tensor(lambda i, j, q=q: rows[i][j][q] if max(i, j) < len(field) else 0.0)  # type: ignore[misc]
            for q in self.points
        ]

    def forces(self, stresses: list[Tensor]) -> Nodal:
        """The sum over points of P : grad v, for each corner's v: the transpose of `gradients`."""
        forces = [[0.0 for _ in self.points] for _ in self.edges]
        for i, row in enumerate(forces):
            for axis, edge in enumerate(self.edges):
                bit = self._bit(axis)
                sums = [
                    (stresses[q][i, axis] + stresses[q ^ bit][i, axis]) / edge for q in self.points
                ]
                for corner, share in enumerate(self._across(sums, axis)):
                    row[corner] = row[corner] + share if corner & bit else row[corner] - share
        return forces

    def mean(self, values: list[Scalar]) -> list[Scalar]:
        """B-bar: the voxel's mean in place of each point's own value."""
        return [sum(values) / len(values)] * len(values) if self.bbar else values

    def with_mean_trace(self, tensors: list[Tensor]) -> list[Tensor]:
        count = 2 if self.plane_stress else 3
        unit = Tensor(lambda i, j: float(i == j < count))
        own = [trace(tensor) / count for tensor in tensors]
        return [
            t + (mean - part) * unit
            for t, part, mean in zip(tensors, own, self.mean(own), strict=True)
        ]

    def _bit(self, axis: int) -> int:
        return 1 << (self.dimension - 1 - axis)

    def _slopes(self, values: Sequence[Scalar], axis: int) -> list[Scalar]:
        bit, edge = self._bit(axis), self.edges[axis]
        return self._across(
            [(values[c | bit] - values[c & ~bit]) / edge for c in self.points], axis
        )

    def _across(self, values: list[Scalar], axis: int) -> list[Scalar]:
        """From corners to Gauss points along every other axis. The map is its own transpose."""
        for bit in (self._bit(other) for other in range(self.dimension) if other != axis):
            rises = [values[c | bit] - values[c & ~bit] for c in self.points]
            shifts = [_far_weight() * rise for rise in rises]
            values = [
                values[c] - shifts[c] if c & bit else values[c] + shifts[c] for c in self.points
            ]
        return values


@cache
def unit_stiffnesses(element: Element) -> np.ndarray:
    """(6, 6, n, n): the element's stiffness matrix is the sum of C[a, b] times entry [a, b].

    Unknowns are ordered by corner, then component.
    """
    size = element.dimension * len(element.points)
    units = np.eye(size).reshape(-1, element.dimension, size).transpose(1, 0, 2)
    strains = element.with_mean_trace(
        [sym(gradient) for gradient in element.gradients(list(units))]
    )
    engineering = [
        [1, 1, 1, 2, 2, 2] * np.array([np.zeros(size) + part for part in strain.components]).T
        for strain in strains
    ]
    return np.einsum("qia,qjb->abij", engineering, engineering) / len(strains)
