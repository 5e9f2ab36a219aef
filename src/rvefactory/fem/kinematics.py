"""What happens in one voxel over one increment, at small and at finite strain.

Each function takes, for every point, the displacement gradient at the start (`before`) and its
increment (`change`). `respond(point, motion, rotation)` applies the law.
"""

from collections.abc import Callable
from dataclasses import dataclass

from rvefactory.fem.element import Element
from rvefactory.laws import Motion, Update
from rvefactory.laws.scalar import Scalar, inverse_cbrt, log
from rvefactory.laws.tensor import IDENTITY, Tensor, cofactor, det, dev, dot, sym, trace

type Respond = Callable[[int, Motion, Tensor], Update]


@dataclass(frozen=True)
class Point:
    """Everything is for unit reference volume."""

    piola: Tensor
    """The stress that does work on the displacement gradient."""
    kirchhoff: Tensor
    plastic_work: Scalar
    viscous_loss: Scalar
    volume_ratio: Scalar


def small_strain(
    element: Element, before: list[Tensor], change: list[Tensor], dt: Scalar, respond: Respond
) -> list[Point]:
    increments = element.with_mean_trace([sym(gradient) for gradient in change])
    strains = element.with_mean_trace([sym(a + b) for a, b in zip(before, change, strict=True)])
    updates = [
        respond(q, Motion(increments[q], dt, 1 + trace(strain), IDENTITY + 2 * strain), IDENTITY)
        for q, strain in enumerate(strains)
    ]
    stresses = element.with_mean_trace([update.stress for update in updates])
    return [
        Point(stress, update.stress, update.plastic_work, update.viscous_loss, 1.0)
        for stress, update in zip(stresses, updates, strict=True)
    ]


def finite_strain(
    element: Element, before: list[Tensor], change: list[Tensor], dt: Scalar, respond: Respond
) -> list[Point]:
    """With B-bar, the law sees (mean J / J)^(1/3) F, and the mean pressure acts on the nodes."""
    old = [IDENTITY + gradient for gradient in before]
    new = [a + b for a, b in zip(old, change, strict=True)]
    jacobians = [det(gradient) for gradient in new]
    volumes, volumes_old = element.mean(jacobians), element.mean([det(a) for a in old])

    updates = []
    for q, volume in enumerate(volumes):
        increment, rotation = hughes_winget(old[q] + change[q] / 2, change[q])
        increment = dev(increment) + log(volume / volumes_old[q]) / 3 * IDENTITY
        scale = inverse_cbrt(jacobians[q] / volume) ** 2 if element.bbar else 1.0
        stretch = new[q] @ new[q].T * scale
        updates.append(respond(q, Motion(increment, dt, volume, stretch), rotation))

    pressures = element.mean([trace(update.stress) / 3 for update in updates])
    points = []
    for q, update in enumerate(updates):
        acting = volumes[q] / jacobians[q] * dev(update.stress) + pressures[q] * IDENTITY
        midway = (volumes[q] + volumes_old[q]) / 2
        work, loss = midway * update.plastic_work, midway * update.viscous_loss
        kirchhoff = volumes[q] * update.stress
        points.append(Point(acting @ cofactor(new[q]), kirchhoff, work, loss, jacobians[q]))
    return points


def hughes_winget(midpoint: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
    """The strain increment sym L, and the rotation (1 - W/2)^-1 (1 + W/2) with W = skew L.

    L = dF F^-1 at the midpoint, which makes a rigid turn of any size free of strain.
    """
    velocity = change @ cofactor(midpoint).T / det(midpoint)
    w = tuple((velocity[k - 1, k - 2] - velocity[k - 2, k - 1]) / 4 for k in range(3))
    half_spin = Tensor(
        lambda i, j: 0.0 if i == j else w[3 - i - j] * (1 if (i - j) % 3 == 1 else -1)
    )
    square = Tensor(lambda i, j: w[i] * w[j]) - dot(w, w) * IDENTITY
    return sym(velocity), IDENTITY + (half_spin + square) * (2 / (1 + dot(w, w)))
