"""Compressible neo-Hookean hyperelasticity."""

from typing import Literal

from rvefactory.laws.base import Isotropic, Motion, State, Update
from rvefactory.tensors.scalar import inverse_cbrt
from rvefactory.tensors.tensor import IDENTITY, dev


class NeoHookean(Isotropic):
    """W = G/2 (J^(-2/3) tr b - 3) + K/2 (J - 1)^2, so sigma = G J^(-5/3) dev b + K (J - 1) I."""

    law: Literal["neo_hookean"] = "neo_hookean"
    elastic = exact = True

    def update(self, motion: Motion, state: State) -> Update:
        volume = motion.volume_ratio
        deviator = self.shear * inverse_cbrt(volume) ** 5 * dev(motion.stretch)
        return Update(deviator + self.bulk * (volume - 1) * IDENTITY)
