"""The bilinear pixel and the trilinear voxel, with two Gauss points along each axis.

A field on a voxel is a sum of modes: 1, x, y, xy, ... in coordinates that run from -1 to 1.
Corners and Gauss points both lie at plus or minus one distance on each axis, so sums and
differences along the axes lead from either to the modes and back. All three are numbered like a
flattened array of shape (2, ..., 2); mode 0 is the mean. Entries may be floats, arrays or symbols.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import basix
import numpy as np

from rvefactory.tensors.scalar import Scalar
from rvefactory.tensors.tensor import Tensor, sym, trace

type Nodal = Sequence[Sequence[Scalar]]
"""A vector field on one voxel, indexed [component][corner]."""


def to_modes[T: Scalar](values: Sequence[T]) -> list[T]:
    """From values at the corners or points. Works on numbers and on tensors."""
    return [total / len(values) for total in _sums_and_differences(values)]


def _sums_and_differences[T: Scalar](values: Sequence[T]) -> list[T]:
    if len(values) == 1:
        return list(values)
    halves = values[: len(values) // 2], values[len(values) // 2 :]
    pairs = list(zip(*map(_sums_and_differences, halves), strict=True))
    return [b + a for a, b in pairs] + [b - a for a, b in pairs]


def from_modes[T: Scalar](modes: Sequence[T]) -> list[T]:
    if len(modes) == 1:
        return list(modes)
    even, odd = modes[: len(modes) // 2], modes[len(modes) // 2 :]
    pairs = list(zip(from_modes(even), from_modes(odd), strict=True))
    return [a - b for a, b in pairs] + [a + b for a, b in pairs]


@cache
def _gauss_distance() -> float:
    points, _ = basix.make_quadrature(basix.CellType.interval, 2)  # on [0, 1]
    return float(np.ptp(np.asarray(points)))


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

    def gradient(self, field: Nodal) -> list[Tensor]:
        """The modes of grad u over the Gauss points."""
        modes = [to_modes(values) for values in field]

        def of_mode(k: int) -> Tensor:
            return Tensor(
                lambda i, j: (
                    modes[i][k | self._bit(j)] * self._slope(k, j)
                    if max(i, j) < len(modes)
                    else 0.0
                )
            )

        return [of_mode(k) for k in self.points]

    def forces(self, stress: list[Tensor]) -> Nodal:
        """The mean of P : grad v for each corner's v, from P's modes: `gradient`, transposed."""
        modes = [[0.0 for _ in self.points] for _ in self.edges]
        for i, j, k in product(range(self.dimension), range(self.dimension), self.points):
            modes[i][k | self._bit(j)] += stress[k][i, j] * (self._slope(k, j) / len(self.points))
        return [from_modes(row) for row in modes]

    def mean(self, values: list[Scalar]) -> list[Scalar]:
        """B-bar: the voxel's mean in place of each point's own value."""
        return [sum(values) / len(values)] * len(values) if self.bbar else values

    def with_mean_trace(self, modes: list[Tensor]) -> list[Tensor]:
        """B-bar: only the mean keeps its trace."""
        if not self.bbar:
            return modes
        count = 2 if self.plane_stress else 3
        unit = Tensor(lambda i, j: float(i == j < count))
        return [modes[0], *(mode - trace(mode) / count * unit for mode in modes[1:])]

    def strain(self, gradient: list[Tensor]) -> list[Tensor]:
        return self.with_mean_trace([sym(mode) for mode in gradient])

    def _bit(self, axis: int) -> int:
        return 1 << (self.dimension - 1 - axis)

    def _slope(self, mode: int, axis: int) -> float:
        """A derivative turns the mode that has the axis's coordinate into `mode`, without."""
        if mode & self._bit(axis):
            return 0.0
        return 2 / self.edges[axis] * _gauss_distance() ** mode.bit_count()


@cache
def unit_stiffnesses(element: Element) -> np.ndarray:
    """(6, 6, n, n): the element's stiffness matrix is the sum of C[a, b] times entry [a, b].

    Unknowns are ordered by corner, then component.
    """
    size = element.dimension * len(element.points)
    units = np.eye(size).reshape(-1, element.dimension, size).transpose(1, 0, 2)
    modes = element.strain(element.gradient(list(units)))
    strains = np.array([[part + np.zeros(size) for part in mode.components] for mode in modes])
    strains[:, 3:] *= 2
    return np.einsum("kai,kbj->abij", strains, strains)
