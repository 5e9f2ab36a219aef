"""An augmented Lagrangian for particles that are far stiffer than the solid around them.

Each of their points holds a stress, and acts with

    used = held + share (law - held).

With a small share, the search meets a particle that is only a little stiffer than its
surroundings. Every few iterations `held` becomes `used`, until both are the law's stress.
"""

from collections.abc import Callable, Sequence

import numpy as np

from rvefactory.tensors.scalar import Scalar
from rvefactory.tensors.tensor import IDENTITY, Tensor, cofactor, det, dev, trace

HELD = 7
"""The numbers of a point: its mean stress, then its deviator in the undeformed body."""


def eased_stress(
    law: Tensor, held: Sequence[Scalar], shares: Sequence[Scalar], gradient: Tensor
) -> tuple[Tensor, list[Scalar]]:
    """`used`, as a Cauchy stress and as numbers to hold. `shares` are for shear and for volume.

    A held deviator moves with the deformation `gradient`, so that a particle can turn freely.
    """
    before = held[0] * IDENTITY + _carried(Tensor.from_components(held[1:]), gradient)
    used = before + shares[0] * dev(law - before) + shares[1] * trace(law - before) / 3 * IDENTITY
    deviator = _carried(dev(used), cofactor(gradient).T / det(gradient))
    return used, [trace(used) / 3, *deviator.components]


def _carried(stress: Tensor, gradient: Tensor) -> Tensor:
    return Tensor.from_components((gradient @ stress @ gradient.T).components)


class HeldStress:
    """The arrays of one material. Its kernel reads `held` and writes `used`."""

    def __init__(self, zeros: Callable[[], np.ndarray]) -> None:
        self.held, self.used, self.committed, self.last_change = (zeros() for _ in range(4))

    def predict(self, repeat: float) -> None:
        np.multiply(self.last_change, repeat, out=self.held)
        self.held += self.committed

    def approach(self, stress: np.ndarray, share: float) -> None:
        self.held[:] = self.committed + share * (stress - self.committed)

    def update(self) -> None:
        self.held, self.used = self.used, self.held

    def commit(self) -> None:
        np.subtract(self.used, self.committed, out=self.last_change)
        self.committed[:] = self.used

    def history(self) -> list[np.ndarray]:
        return [self.committed, self.last_change]
