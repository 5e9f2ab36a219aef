"""A preconditioner: the exact inverse of a homogeneous cell's stiffness matrix, by FFT."""

from itertools import product

import numpy as np

from rvefactory.compiling.cache import compiled
from rvefactory.fem.voxel.grid import Grid
from rvefactory.fem.voxel.transforms import Fourier, SineCosine
from rvefactory.tensors.components import AXES, IN_PLANE
from rvefactory.tensors.scalar import Scalar
from rvefactory.tensors.tensor import Tensor, cofactor, dot


class Green:
    """`stiffness` is the element matrix of the reference material."""

    def __init__(self, grid: Grid, stiffness: np.ndarray, shear: tuple[int, int] | None) -> None:
        self.transform = transform = Fourier(grid) if grid.periodic else SineCosine(grid, shear)
        angles = list(transform.angles)
        angles[1] = angles[1][transform.transpose.rows]
        dimension = grid.dimension
        self.inverse = _inverse_symbol(stiffness, angles, transform.signs) / np.float32(
            transform.gain
        )
        self.field = transform.field.reshape(dimension, -1)
        self.spectrum = transform.spectrum.view(np.float32).reshape(dimension, -1)
        self.inverse = np.repeat(self.inverse, 2, axis=1) if grid.periodic else self.inverse
        self.result = np.zeros(grid.size, np.float32)

    def __call__(self, force: np.ndarray) -> np.ndarray:
        _split(force, self.field)
        self.transform.forward()
        _multiply(self.inverse, self.spectrum)
        self.transform.backward()
        _interleave(self.field, self.result)
        return self.result


def _inverse_symbol(
    stiffness: np.ndarray, angles: list[np.ndarray], signs: np.ndarray
) -> np.ndarray:
    """The inverse of K(xi) = sum over corners a, b of K_ab cos(xi . (b - a)); 0 where xi is 0.

    Rows are the components xx, yy, zz, xy, xz, yz, or xx, yy, xy.
    """
    dimension = len(angles)
    corners = np.array(list(product((0, 1), repeat=dimension)))
    blocks = stiffness.reshape(len(corners), dimension, len(corners), dimension)
    stencil = np.zeros((3,) * dimension + (dimension, dimension))
    for a, b in product(range(len(corners)), repeat=2):
        stencil[tuple(corners[b] - corners[a] + 1)] += blocks[a, :, b] * np.outer(signs, signs)

    def entry(i: int, j: int) -> Scalar:
        if max(i, j) >= dimension:
            return float(i == j)
        symbol = stencil[..., i, j]
        for axis in angles:
            symbol = np.tensordot(symbol, np.exp(1j * np.outer([-1, 0, 1], axis)), (0, 0))
        return symbol.real.ravel().copy()

    symbol = Tensor.from_components([entry(i, j) for i, j in AXES])
    cofactors = cofactor(symbol)
    determinant = dot(symbol.rows[0], cofactors.rows[0])
    if determinant.size and not any(axis[0] for axis in angles):
        determinant[0] = np.inf
    kept = [AXES[index] for index in (range(6) if dimension == 3 else IN_PLANE)]
    return np.array([cofactors[pair] / determinant for pair in kept], np.float32)


@compiled("void(f8[::1], f4[:,::1])")
def _split(nodal: np.ndarray, field: np.ndarray) -> None:
    if len(field) == 3:
        for node in range(field.shape[1]):
            for axis in range(3):
                field[axis, node] = nodal[3 * node + axis]
    else:
        for node in range(field.shape[1]):
            for axis in range(2):
                field[axis, node] = nodal[2 * node + axis]


@compiled("void(f4[:,::1], f4[::1])")
def _interleave(field: np.ndarray, nodal: np.ndarray) -> None:
    if len(field) == 3:  # with a fixed count, the compiler can take many nodes at once
        for node in range(field.shape[1]):
            for axis in range(3):
                nodal[3 * node + axis] = field[axis, node]
    else:
        for node in range(field.shape[1]):
            for axis in range(2):
                nodal[2 * node + axis] = field[axis, node]


@compiled("void(f4[:,::1], f4[:,::1])")
def _multiply(matrix: np.ndarray, spectrum: np.ndarray) -> None:
    if len(spectrum) == 2:
        for k in range(spectrum.shape[1]):
            x, y = spectrum[0, k], spectrum[1, k]
            spectrum[0, k] = matrix[0, k] * x + matrix[2, k] * y
            spectrum[1, k] = matrix[2, k] * x + matrix[1, k] * y
        return
    for k in range(spectrum.shape[1]):
        x, y, z = spectrum[0, k], spectrum[1, k], spectrum[2, k]
        spectrum[0, k] = matrix[0, k] * x + matrix[3, k] * y + matrix[4, k] * z
        spectrum[1, k] = matrix[3, k] * x + matrix[1, k] * y + matrix[5, k] * z
        spectrum[2, k] = matrix[4, k] * x + matrix[5, k] * y + matrix[2, k] * z
