"""How a path's searches are preconditioned, and what makes a hard cell easier for them.

A homogeneous cell preconditions badly in two cases. Particles may be far stiffer than the solid
around them: those are eased (easing.py). Or a nearly incompressible solid may be deformed so far
that the motions which keep its volume are no longer those of the undeformed cell: then the
homogeneous cell is made compressible.
"""

from typing import Protocol, runtime_checkable

import numpy as np

from rvefactory.cell import Cell, mean_matrix
from rvefactory.connectivity import drop_islands
from rvefactory.fem.discretisation import Discretisation, Preconditioner
from rvefactory.fem.moduli import typical_stiffness
from rvefactory.laws.base import Isotropic

STIFF = 100
"""The least ratio of shear moduli at which easing pays."""
EASED_ERROR = 2e-3
"""Easing leaves an error of about this over that ratio, which must be under the tolerance."""
EASED = 10
"""How many times stiffer than its surroundings an eased particle is."""
COMPRESSIBLE = 2
"""The bulk modulus over the shear modulus, of a reference that suits any strain."""
INCOMPRESSIBLE = 40
"""The same ratio of a solid, past which finite strain needs another reference."""
MATCH = 0.1
"""The reference's ratio is halved until it is under this over the square of the strain."""


@runtime_checkable
class Spectral(Protocol):
    """A `Discretisation` that can invert a homogeneous cell of any stiffness."""

    def green(self, stiffness: np.ndarray) -> Preconditioner: ...


class Conditioning:
    """`particles` tells for each material whether it is eased."""

    def __init__(self, space: Discretisation) -> None:
        self.space, cell = space, space.cell
        self._finite = cell.settings.kinematics == "finite"
        self._matrices = np.array([mean_matrix(material, None) for material in cell.materials])
        self._bulks = self._matrices[:, :3, :3].mean(axis=(1, 2))
        self._shears = self._matrices[:, [3, 4, 5], [3, 4, 5]].mean(axis=1)
        # A small cell with pores gains more from the factor of its own stiffness.
        able = isinstance(space, Spectral) and not (cell.porous and space.small)
        self.particles = (
            _particles(cell, self._shears) if able else np.zeros_like(self._shears, bool)
        )
        rest = ~self.particles
        self._solid = typical_stiffness(self._matrices[rest], np.array(cell.fractions)[rest])
        self._bulk_ratio = self._solid[:3, :3].mean() / self._solid.diagonal()[3:].mean()
        incompressible = able and self._finite and self._bulk_ratio > INCOMPRESSIBLE
        self.hard = bool(self.particles.any() or incompressible)
        self.reference = space.moduli.reference
        self.stiffening = 1.0
        """Raises the particles' shares, where they prove too low."""
        self._ratio = 0.0
        self._green: Preconditioner | None = None
        self.fit(0.0)

    def fit(self, strain: float) -> bool:
        """Choose the reference for strains of this size. True if it has changed."""
        if not self.hard:
            return False
        ratio = self._bulk_ratio
        while self._finite and ratio > 2 * COMPRESSIBLE and ratio * strain**2 > MATCH:
            ratio /= 2
        if ratio == self._ratio:
            return False
        pressure = self._solid[:3].sum(axis=0)
        bulk_part = np.outer(pressure, pressure) / pressure[:3].sum()
        reference = self._solid - (1 - ratio / self._bulk_ratio) * bulk_part
        components = self.space.cell.components
        self.reference = reference[np.ix_(components, components)]
        self._ratio, self._green = ratio, None
        return True

    def preconditioner(self) -> Preconditioner:
        if not self.hard:
            return self.space.preconditioner()
        assert isinstance(self.space, Spectral)
        self._green = self._green or self.space.green(self.reference)
        return self._green

    def shares(self) -> np.ndarray:
        """(particles, 2): of each eased material's shear and bulk moduli.

        Beside a compressible reference the solid's own bulk modulus slows the search, and then
        particles may be as stiff as that at no cost.
        """
        rest, misfit = ~self.particles, self._bulk_ratio / self._ratio
        shear = self._shears[rest].max() * max(EASED, 3 * misfit)
        bulk = self._bulks[rest].max() * max(EASED / misfit, 3)
        moduli = np.c_[self._shears, self._bulks][self.particles]
        return np.minimum(self.stiffening * np.array([shear, bulk]) / moduli, 1)


def _particles(cell: Cell, shears: np.ndarray) -> np.ndarray:
    """The stiffest materials, if they are far stiffer than the next and do not span the cell.

    A phase that spans the cell carries load by itself, which no small share would find. In 2-D
    every phase spans the thickness. One that yields would need its stress to be right in every
    increment, and not only its forces.
    """
    laws = [material.law for material in cell.materials]
    elastic = np.array([isinstance(law, Isotropic) and law.elastic for law in laws])
    least = max(STIFF, EASED_ERROR / cell.settings.tolerance)
    for shear in np.sort(shears)[:-1] if cell.dimension == 3 else ():
        stiff = shears > shear
        if stiff.any() and elastic[stiff].all() and shears[stiff].min() > least * shear:
            region = np.isin(cell.material_index, np.flatnonzero(stiff))
            if not drop_islands(region, cell.periodic)[0].any():
                return stiff
    return np.zeros(len(laws), bool)
