"""The scales of a cell's elastic moduli."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rvefactory.cell import Cell, mean_matrix
from rvefactory.tensors.components import IN_PLANE


@dataclass(frozen=True)
class Moduli:
    softest: float
    stiffest: float
    """The extreme eigenvalues of the phases' mean elastic matrices."""
    reference: np.ndarray
    """The phases' typical stiffness, without the couplings that a mirror would reverse."""

    @property
    def contrast(self) -> float:
        return self.stiffest / self.softest

    @staticmethod
    def of(cell: Cell) -> "Moduli":
        matrices = np.array([mean_matrix(material, cell.plane) for material in cell.materials])
        moduli = np.linalg.eigvalsh(matrices)
        reference = typical_stiffness(matrices, np.array(cell.fractions))
        return Moduli(float(moduli.min()), float(moduli.max()), reference)


def typical_stiffness(matrices: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The mean shape of elastic matrices at their geometric mean size, as a mirror keeps it."""
    scales = np.exp(np.log(np.linalg.eigvalsh(matrices)).mean(axis=1))
    typical = np.average(matrices / scales[:, None, None], axis=0, weights=fractions)
    scale = np.exp(np.average(np.log(scales), weights=fractions))
    return typical * _mirror_invariant(range(6) if len(typical) == 6 else IN_PLANE) * scale


def mirror_invariant(cell: Cell) -> np.ndarray:
    """Which entries of a stiffness matrix stay the same when the cell is mirrored."""
    return _mirror_invariant(cell.components)


def _mirror_invariant(components: Sequence[int]) -> np.ndarray:
    normal = np.less(components, 3)
    return np.outer(normal, normal) | np.eye(len(normal), dtype=bool)
