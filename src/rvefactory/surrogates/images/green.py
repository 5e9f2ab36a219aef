"""The Green operator of a uniform medium on a coarse grid, for periodic or confined cells.

It projects a stress field onto the compatible strain fields. Along each axis, a component is
expanded in an even basis e_k or an odd one o_k, with o_k' = k e_k and e_k' = -k o_k:

    confined:  e_k = cos kx,           o_k = sin kx
    periodic:  e_k = cos kx + sin kx,  o_k = sin kx - cos kx

In these bases the operator is a small real matrix for each wave vector, and a transform is a matrix
product, which on grids of this size is as fast as an FFT and exports to any runtime.
"""

import numpy as np
from torch import Tensor, nn

from rvefactory.surrogates.images.medium import constant
from rvefactory.tensors.components import AXES


def _components(dimension: int) -> list[tuple[int, int]]:
    return [pair for pair in AXES if max(pair) < dimension]


class GreenOperator(nn.Module):
    """Acts on fields (load, component, image, cell), where load i is the mean strain i.

    Strain is multiplied by `root`, the square root of the medium's orthotropic stiffness, and
    stress is divided by it.
    """

    projector: Tensor

    def __init__(
        self, grid: tuple[int, ...], cell_size: np.ndarray, root: np.ndarray, periodic: bool
    ) -> None:
        super().__init__()
        self.grid = grid
        pairs = _components(len(grid))
        waves = []
        for axis, count in enumerate(grid):
            wave, even, odd = _bases(count, periodic)
            # Under a confined shear, the walls hold the motions that rollers leave free.
            bases = [
                [(even, odd), (odd, -even)][not periodic and load.count(axis) == 1][
                    component.count(axis) == 1
                ]
                for load in pairs
                for component in pairs
            ]
            constant(self, f"basis_{axis}", bases)
            waves.append(wave)
        constant(self, "projector", _projector(waves, cell_size, root))

    def forward(self, stress: Tensor) -> Tensor:
        loads, size = stress.shape[:2]
        bases = [self.get_buffer(f"basis_{axis}") for axis in range(len(self.grid))]
        field = stress
        for basis in reversed(bases):  # each product moves the last axis to the front
            field = basis @ field.reshape(loads * size, -1, basis.shape[1]).mT
        field = contract(self.projector, field.reshape(loads, size, self.projector.shape[2], -1))
        for basis in bases:
            field = field.reshape(loads * size, basis.shape[1], -1).mT @ basis
        return field.reshape(stress.shape)


def contract(matrices: Tensor, fields: Tensor) -> Tensor:
    """Multiply (m, m, ...) into (load, m, ...), point by point."""
    columns, entries = matrices.unbind(1), fields.split(1, dim=1)
    result = columns[0] * entries[0]
    for column, entry in zip(columns[1:], entries[1:], strict=True):
        result.addcmul_(column, entry)
    return result


def _bases(count: int, periodic: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Wave numbers, and the orthonormal rows e_k and o_k at the cells' centres."""
    wave = 2 * np.pi * np.fft.fftfreq(count) if periodic else np.pi * np.arange(count) / count
    angle = wave[:, None] * (np.arange(count) + 0.5)
    cos, sin = np.cos(angle), np.sin(angle)
    if periodic:
        return wave, (cos + sin) / np.sqrt(count), (sin - cos) / np.sqrt(count)
    scale = np.sqrt(np.where(wave > 0, 2, 1) / count)[:, None]
    return wave, cos * scale, sin * scale


def _projector(waves: list[np.ndarray], cell_size: np.ndarray, root: np.ndarray) -> np.ndarray:
    """(m, m, wave vectors, 1): B (B' B)^-1 B', where B maps a displacement mode to its strain.

    Derivatives are those at the centre of a multilinear element (Willot's scheme).
    """
    half = np.stack(np.meshgrid(*waves, indexing="ij"), axis=-1).reshape(-1, len(waves)) / 2
    derivative = (np.tan(half) * np.cos(half).prod(axis=1, keepdims=True)).round(12) / cell_size
    pairs = _components(len(waves))
    strain = np.zeros((len(half), len(pairs), len(waves)))
    for row, (i, j) in enumerate(pairs):
        sign = 1 if i == j else -1
        strain[:, row, i], strain[:, row, j] = sign * derivative[:, j], sign * derivative[:, i]
    strain = root @ strain
    normal = strain.mT @ strain
    normal[~derivative.any(axis=1)] = np.eye(len(waves))  # these modes strain nothing
    return np.moveaxis(strain @ np.linalg.solve(normal, strain.mT), 0, -1)[..., None]
