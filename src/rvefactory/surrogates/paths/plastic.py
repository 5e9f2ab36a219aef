"""The default model of rate-independent plasticity: a network of J2 points."""

import torch
from torch import Tensor

from rvefactory.config.models_paths import Plastic
from rvefactory.surrogates.paths.facts import DEVIATOR, MANDEL, Facts
from rvefactory.surrogates.paths.network import Memory
from rvefactory.surrogates.paths.points import PointNetwork


class PlasticPoints(PointNetwork):
    """Each point's stress s = A x - p stays within a sphere whose radius R hardens.

    While a point yields along the normal n = s / R, its strain u = A x gives
    ds = du - (1 - k) n (n . du) and dR = k n . du. As A may mix in volumetric strain, the cell
    can yield under pressure. Points that have yielded load the others: kinematic hardening.
    """

    def __init__(self, settings: Plastic, facts: Facts) -> None:
        super().__init__(facts, settings.points, parameters=2)
        size, count = self.frame.size, settings.points
        self.memory_shapes = ((size, count), (count,))
        # Start from points that share the shear stiffness, and yield one after another.
        shear = torch.linalg.pinv(self.frame.to_x) @ torch.tensor(MANDEL[:, None] * DEVIATOR)
        local = shear + 0.3 * shear.norm() / size * torch.randn(count, size, 6).double()
        squares = local @ local.mT
        squares *= 0.8 / torch.linalg.eigvalsh(squares.sum(0))[-1]
        values, vectors = torch.linalg.eigh(squares)
        self.set_concentration(vectors * values.clamp(min=0).sqrt()[:, None] @ vectors.mT)
        self.points.data[-2] = torch.linspace(-3.0, -0.5, count) - torch.tensor(count).log() / 2
        self.points.data[-1] = -2.0

    def flow(
        self, points: Tensor, x: Tensor, change: Tensor, time_step: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        stress, hardened = memory
        concentration = self.concentration(points)
        radius = points[-2].exp() + hardened
        stress, growth = slide(stress, change @ concentration, radius, points[-1].sigmoid())
        return x @ concentration - stress, (stress, hardened + growth)


def slide(
    stress: Tensor, change: Tensor, radius: Tensor, hardening: Tensor
) -> tuple[Tensor, Tensor]:
    """The stress (d, ...) after a straight increment of any size, and the growth of the radius.

    On a sphere of fixed radius R, the angle a between stress and increment closes as
    tan(a / 2) = tan(a_0 / 2) exp(-length / R) (Krieg and Krieg, 1977). With hardening, R is the
    radius half-way. Unlike a radial return, this needs no substeps.
    """
    # The two floors make a zero increment elastic, with a finite derivative.
    squared = (change * change).sum(0) + 1e-20
    room = (radius * radius - (stress * stress).sum(0)).clamp(min=1e-14)
    along = (stress * change).sum(0)
    outward = (along * along + squared * room).sqrt()
    elastic = ((outward - along) / squared).clamp(max=1.0)
    length = squared.sqrt()
    cosine = outward / (radius * length)
    sliding = (1 - elastic) * length
    middle = radius + hardening * sliding * (1 + cosine) / 4
    turn = sliding / middle
    decay = (-turn).exp()
    closed = 1 - decay
    lag = closed * (1 - cosine)
    toward = closed * (2 - lag)
    scale = 2 - lag * (1 + decay)
    growth = hardening * middle * (turn + (scale / 2).log())
    ratio = (radius + growth) / scale
    kept = 2 * decay * ratio / radius
    return kept * stress + (kept * elastic + ratio * toward / length) * change, growth
