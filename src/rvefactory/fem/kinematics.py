"""What happens in one voxel over one increment: linear, at small strain or at finite strain.

`total` and `change` are the modes of the displacement gradient at the end of the increment, and
of its increment. `respond(point, motion, rotation)` applies the law to a point and its history.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from rvefactory.fem.element import Element, from_modes, to_modes
from rvefactory.laws import Motion, Update
from rvefactory.laws.linear import Elasticity
from rvefactory.laws.scalar import Scalar, inverse_cbrt, log, minimum
from rvefactory.laws.tensor import IDENTITY, ZERO, Tensor, cofactor, det, dev, dot, trace

type Modes = list[Tensor]
type Respond = Callable[[int, Motion, Tensor], Update]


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


def linear(element: Element, gradient: Modes, elasticity: Elasticity) -> Voxel:
    """A linear law maps each mode of strain to that mode of stress, so it needs no points."""
    stress = element.with_mean_trace([elasticity(mode) for mode in element.strain(gradient)])
    return Voxel(stress, stress[0])


def small_strain(
    element: Element, total: Modes, change: Modes, dt: Scalar, respond: Respond
) -> Voxel:
    strains, increments = from_modes(element.strain(total)), from_modes(element.strain(change))
    updates = [
        respond(q, Motion(increments[q], dt, 1 + trace(strain), IDENTITY + 2 * strain), IDENTITY)
        for q, strain in enumerate(strains)
    ]
    stress = element.with_mean_trace(to_modes([update.stress for update in updates]))
    work = sum(update.plastic_work for update in updates) / len(updates)
    loss = sum(update.viscous_loss for update in updates) / len(updates)
    return Voxel(stress, stress[0], work, loss)


def finite_strain(
    element: Element,
    total: Modes,
    change: Modes,
    dt: Scalar,
    respond: Respond,
    recall: Callable[[Scalar], Scalar],
) -> Voxel:
    """With B-bar, the law sees (mean J / J)^(1/3) F, and the mean pressure acts on the nodes.

    `recall(value)` returns what the value was an increment ago, or 0 at first.
    """
    gradients, changes = from_modes([IDENTITY + total[0], *total[1:]]), from_modes(change)
    jacobians = [det(gradient) for gradient in gradients]
    volumes, count = element.mean(jacobians), len(jacobians)

    stresses, work, loss = [], 0.0, 0.0
    for q, (gradient, volume) in enumerate(zip(gradients, volumes, strict=True)):
        volume_old = 1 + recall(volume - 1)
        increment, rotation = hughes_winget(gradient - changes[q] / 2, changes[q])
        increment += (log(volume / volume_old) - trace(increment)) / 3 * IDENTITY
        scale = inverse_cbrt(jacobians[q] / volume) ** 2 if element.bbar else 1.0
        update = respond(q, Motion(increment, dt, volume, gradient @ gradient.T * scale), rotation)
        work += (volume + volume_old) / 2 * update.plastic_work
        loss += (volume + volume_old) / 2 * update.viscous_loss
        stresses.append(update.stress)

    pressures = element.mean([trace(stress) / 3 for stress in stresses])
    piola, kirchhoff = [], ZERO
    for q, stress in enumerate(stresses):
        if element.bbar:
            stress = volumes[q] / jacobians[q] * dev(stress) + pressures[q] * IDENTITY
        piola.append(stress @ cofactor(gradients[q]))
        kirchhoff += jacobians[q] * stress
    smallest = reduce(minimum, jacobians)
    return Voxel(
        to_modes(piola),
        kirchhoff / count,
        work / count,
        loss / count,
        sum(jacobians) / count,
        smallest,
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
