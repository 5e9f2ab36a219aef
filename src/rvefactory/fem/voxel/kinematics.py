"""What happens in one voxel over one increment: linear, at small strain or at finite strain.

`total` and `change` are the modes of the displacement gradient at the end of the increment, and
of its increment. `respond(point, motion, rotation)` applies the law to a point and its history.
`each(function, *lists)` calls `function(point, *entries)` for every Gauss point, and returns a list
for each of its results.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add, mul

from rvefactory.fem.voxel.element import Element, from_modes, to_modes
from rvefactory.laws import Motion, Update
from rvefactory.laws.linear import StressOfStrain
from rvefactory.tensors.scalar import Scalar, inverse_cbrt, log, minimum
from rvefactory.tensors.tensor import IDENTITY, Tensor, cofactor, det, dot, trace

type Modes = list[Tensor]
type Respond = Callable[[Scalar, Motion, Tensor], Update]
type Each = Callable[..., list[list]]


@dataclass(frozen=True)
class Voxel:
    """Means for unit reference volume."""

    piola: Modes
    """Of the stress that does work on the displacement gradient."""
    kirchhoff: Tensor
    plastic_work: Scalar = 0.0
    viscous_loss: Scalar = 0.0
    volume_ratio: Scalar = 1.0
    volume_ratio_min: Scalar = 1.0


def linear(element: Element, gradient: Modes, elasticity: StressOfStrain) -> Voxel:
    """A linear law maps each mode of strain to that mode of stress, so it needs no points."""
    stress = element.with_mean_trace([elasticity(mode) for mode in element.strain(gradient)])
    return Voxel(stress, stress[0])


def small_strain(
    element: Element, total: Modes, change: Modes, dt: Scalar, respond: Respond, each: Each
) -> Voxel:
    def update(point: Scalar, strain: Tensor, increment: Tensor) -> tuple:
        motion = Motion.small(strain, increment, dt)
        new = respond(point, motion, IDENTITY)
        return new.stress, new.plastic_work, new.viscous_loss

    strains, increments = from_modes(element.strain(total)), from_modes(element.strain(change))
    stresses, work, loss = each(update, strains, increments)
    stress = element.with_mean_trace(to_modes(stresses))
    return Voxel(stress, stress[0], sum(work) / len(work), sum(loss) / len(loss))


def finite_strain(
    element: Element,
    total: Modes,
    change: Modes,
    dt: Scalar,
    respond: Respond,
    each: Each,
    recall: Callable[[Scalar], Scalar],
) -> Voxel:
    """With B-bar, the law sees (mean J / J)^(1/3) F, and the mean pressure acts on the nodes.

    `recall(value)` returns what the value was an increment ago, or 0 at first.
    """
    gradients, changes = from_modes([IDENTITY + total[0], *total[1:]]), from_modes(change)
    jacobians = [det(gradient) for gradient in gradients]
    volumes, count = element.mean(jacobians), len(jacobians)
    before = [1 + recall(volume - 1) for volume in volumes]

    def update(
        point: Scalar,
        gradient: Tensor,
        jacobian: Scalar,
        volume: Scalar,
        change: Tensor,
        old: Scalar,
    ) -> tuple:
        increment, rotation = hughes_winget(gradient - change / 2, change)
        increment += (log(volume / old) - trace(increment)) / 3 * IDENTITY
        scale = inverse_cbrt(jacobian / volume) if element.bbar else 1.0
        motion = Motion(increment, dt, volume, gradient @ gradient.T * scale**2, gradient * scale)
        new = respond(point, motion, rotation)
        return new.stress, new.plastic_work, new.viscous_loss

    stresses, work, loss = each(update, gradients, jacobians, volumes, changes, before)
    pressure = sum(sum(stress[i, i] for stress in stresses) for i in range(3)) / (3 * count)

    def piola(
        _: Scalar, gradient: Tensor, jacobian: Scalar, volume: Scalar, stress: Tensor
    ) -> tuple:
        if element.bbar:
            share = volume / jacobian
            stress = share * stress + (pressure - share / 3 * trace(stress)) * IDENTITY
        return (stress @ cofactor(gradient),)

    def mean(values: list, weights: list[Scalar]) -> Scalar:
        if element.bbar:  # the weights are equal
            return reduce(add, values) * (weights[0] / count)
        return reduce(add, map(mul, values, weights)) / count

    middles = [(old + new) / 2 for old, new in zip(before, volumes, strict=True)]
    return Voxel(
        to_modes(*each(piola, gradients, jacobians, volumes, stresses)),
        mean(stresses, volumes),
        mean(work, middles),
        mean(loss, middles),
        sum(jacobians) / count,
        reduce(minimum, jacobians),
    )


def hughes_winget(midpoint: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
    """The strain increment sym L, and the rotation (1 - W/2)^-1 (1 + W/2) with W = skew L.

    L = dF F^-1 at the midpoint, which makes a rigid turn of any size free of strain.
    """
    cofactors = cofactor(midpoint)
    velocity, scale = change @ cofactors.T, 1 / det(midpoint)
    w = tuple((velocity[k - 1, k - 2] - velocity[k - 2, k - 1]) * (scale / 4) for k in range(3))
    turn = tuple(part * (2 / (1 + dot(w, w))) for part in w)

    def rotation(i: int, j: int) -> Scalar:
        if i == j:
            return 1 - turn[i - 1] * w[i - 1] - turn[i - 2] * w[i - 2]
        return (
            turn[i] * w[j] + turn[3 - i - j]
            if (i - j) % 3 == 1
            else turn[i] * w[j] - turn[3 - i - j]
        )

    strain = Tensor(
        lambda i, j: (
            velocity[i, i] * scale if i == j else (velocity[i, j] + velocity[j, i]) * (scale / 2)
        )
    )
    return strain, Tensor(rotation)
