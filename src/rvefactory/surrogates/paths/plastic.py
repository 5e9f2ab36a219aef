"""The default model of rate-independent plasticity: a network of elastic-plastic points."""

import math

import torch
from torch import Tensor

from rvefactory.config.models_paths import Plastic
from rvefactory.errors import InputError
from rvefactory.surrogates.paths.facts import PathFacts
from rvefactory.surrogates.paths.network import MAY_COMPILE, Memory
from rvefactory.surrogates.paths.points import PointNetwork
from rvefactory.tensors.arrays import DEVIATOR, MANDEL

LONG = 0.3
"""The length of an increment of x past which it is taken in two parts."""


class PlasticPoints(PointNetwork):
    """Each point's stress s stays within an ellipsoid, |s / r| <= size.

    Flow is normal to the ellipsoid, whose size starts at 1 and hardens linearly. As A may mix in
    volumetric strain, the cell can yield under pressure. The semi-axes r differ, because the rest
    of a cell holds a yielding region more firmly in some directions than in others.
    """

    volume: Tensor

    def __init__(self, settings: Plastic, facts: PathFacts) -> None:
        if facts.rate_dependent:
            raise InputError(
                "A plastic model cannot follow rate-dependent material. "
                "Use type: viscoelastic, or recurrent where it also yields."
            )
        size, count = len(facts.modelled), settings.points
        super().__init__(facts, count, squares=1, parameters=size + 1)
        self.memory_shapes = ((size, count), (count,))
        # With six components the fit finds more slender ellipsoids, which converge more slowly.
        self.iterations = settings.iterations or (3 if size > 4 else 2)
        to_strain = torch.linalg.pinv(self.frame.to_x)
        volume = to_strain @ self.frame.dilation
        self.register_buffer("volume", volume / volume.norm().clamp(min=1e-300))
        # Start from points that share the shear stiffness, and yield one after another.
        shear = to_strain @ torch.tensor(MANDEL[:, None] * DEVIATOR)
        local = shear + 0.3 * shear.norm() / size * torch.randn(count, size, 6).double()
        _, values, axes = torch.linalg.svd(local.mT, full_matrices=False)
        turn, _ = torch.linalg.qr(torch.randn(count, size, size).double())
        matrices = turn @ (values[:, :, None] * axes)
        matrices *= 0.9 / torch.linalg.matrix_norm(matrices.flatten(0, 1), 2)
        radii = torch.linspace(-3.0, -0.5, count) - math.log(count) / 2
        radii = radii + 0.15 * torch.randn(size, count)
        self.start_from(matrices, torch.cat([radii, torch.full((1, count), -0.6)]))

    def squares(self, x: Tensor) -> Tensor:
        """Soft regions change their volume unlike in tension and compression."""
        return (x @ self.volume) ** 2

    def deferred(self, increment: Tensor) -> Tensor:
        """A long increment is halved. The share rises gradually, to keep the stress continuous."""
        change = increment @ self.frame.to_x
        return ((change * change).sum(1, keepdim=True) / LONG**2 - 1).clamp(min=0.0, max=0.5)

    def flow(self, law: Tensor, change: Tensor, time_step: Tensor, memory: Memory) -> Memory:
        stress, hardened = memory
        logs = law[:-1]
        weights = torch.cat([logs, 2 * (logs.sum(0) / len(logs) - logs), law[-1:]]).exp()[:, None]
        arguments = (stress, hardened[None], change)
        if not (MAY_COMPILE.get() and change.is_cpu):
            stress, hardened = respond(*arguments, weights, self.iterations)
            return stress, hardened[0]
        from rvefactory.surrogates.paths.fusion import fused

        new = fused(respond, arguments, weights, self.iterations)
        return new[:-1], new[-1]


def respond(
    stress: Tensor, hardened: Tensor, change: Tensor, weights: Tensor, iterations: int
) -> tuple[Tensor, Tensor]:
    """The points' new stress and hardening. `weights` holds the semi-axes, K, and then H."""
    count, size = len(stress), 1 + hardened
    radii, stiffness, hardening = weights[:count] * size, weights[count:-1], weights[-1]
    normal, growth = slide(stress / radii, change / radii, stiffness, hardening, iterations)
    return normal * radii * (1 + growth), hardened + size * growth


def slide(
    normal: Tensor, change: Tensor, stiffness: Tensor, hardening: Tensor, iterations: int
) -> tuple[Tensor, Tensor]:
    """Integrate dn = dv - (K + H) n dl with |n| <= 1, over a straight increment of any size.

    n (d, ...) is the stress and v the strain, each divided by the semi-axes; K is diagonal; and
    the semi-axes grow by H dl of themselves. Returns the new n and their relative growth.

    In terms of the slip l this is a linear equation. Its exponential solution is exact for
    proportional loading and of second order otherwise, where a radial return is of first
    order. Small floors make a zero increment elastic, with a finite tangent.
    """
    trial = normal + change
    squares = trial * trial
    norm = squares.sum(0) + 1e-20
    over = (norm - (1 + 1e-12)).clamp(min=0)
    reach = (1 + over).sqrt()
    radius = norm.sqrt() / reach
    # The part of the increment that lies beyond the yield surface.
    along, length = (trial * change).sum(0), (change * change).sum(0)
    entry = (along * along - length * over).clamp(min=1e-20).sqrt()
    beyond = (over / (along + entry).clamp(min=1e-10)).clamp(max=1.0) * change
    start = trial - beyond
    # Slip comes late in an increment that meets the surface at a shallow angle.
    entry = entry * reach
    lag = 0.5 - (along - entry) / (along + entry).clamp(min=1e-10) / 8
    modulus = stiffness + hardening
    slip = (reach - 1) * norm / ((modulus * squares).sum(0) + 1e-20)
    for _ in range(iterations):
        grown = 1 + hardening * slip / 2
        decay = modulus * (slip / grown)
        # A short series stands in for (exp(decay) - 1) / decay, and 1 + decay series for exp.
        series = 1 + decay * (lag + 0.2 * decay)
        end = (start + series * beyond / grown) / (1 + decay * series)
        squares = end * end
        size = squares.sum(0) + 1e-20
        slope = modulus / (grown + modulus * (0.6 * slip))
        newton = (size.sqrt() / radius - 1) * size / ((slope * squares).sum(0) + 1e-20)
        half = slip / 2
        correction = (newton + half).clamp(min=0) - half
        slip = slip + correction
    end = end / (1 + slope * correction)
    return end * (radius / ((end * end).sum(0) + 1e-20).sqrt()), hardening * slip
