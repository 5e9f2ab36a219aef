"""The scales of a cell's elastic moduli."""

from dataclasses import dataclass

import numpy as np

from rvefactory.cell import Cell, mean_matrix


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
        scales = np.exp(np.log(moduli).mean(axis=1))
        typical = np.average(matrices / scales[:, None, None], axis=0, weights=cell.fractions)
        scale = np.exp(np.average(np.log(scales), weights=cell.fractions))
        reference = typical * mirror_invariant(cell) * scale
        return Moduli(float(moduli.min()), float(moduli.max()), reference)


def mirror_invariant(cell: Cell) -> np.ndarray:
    """Which entries of a stiffness matrix stay the same when the cell is mirrored."""
    normal = np.less(cell.components, 3)
    return np.outer(normal, normal) | np.eye(len(normal), dtype=bool)
