"""The default model of viscoelasticity: a network of Maxwell points."""

import math

import torch
from torch import Tensor

from rvefactory.config.models_paths import Viscoelastic
from rvefactory.errors import InputError
from rvefactory.surrogates.paths.facts import Facts
from rvefactory.surrogates.paths.network import Memory
from rvefactory.surrogates.paths.points import PointNetwork
from rvefactory.surrogates.paths.polynomial import Monomials


class MaxwellPoints(PointNetwork):
    """Each point's viscous strain p follows its strain u as tau dp/dt = u - p.

    u = A x, plus terms quadratic in x at finite strain. The update is exact where u changes at a
    constant rate over the increment.
    """

    def __init__(self, settings: Viscoelastic, facts: Facts) -> None:
        if not facts["rate_dependent"]:
            raise InputError(
                "A viscoelastic model needs rate-dependent data. Use type: plastic, hyperelastic "
                "or recurrent; or, for imported paths that do depend on rate, say so in `data`."
            )
        times = _relaxation_times(facts, settings.points)
        size = len(facts["modelled"])
        squares = Monomials(size, 2, 2 if facts["kinematics"] == "finite" else 1)
        super().__init__(facts, len(times), parameters=size * len(squares.factors) + 1)
        self.squares = squares
        self.memory_shapes = ((size, len(times)),)
        share = math.sqrt(0.5 / len(times))
        self.set_concentration(share * torch.eye(size).double() * torch.ones(len(times), 1, 1))
        self.points.data[-1] = times.log()

    def flow(
        self, points: Tensor, x: Tensor, change: Tensor, time_step: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        (stress,) = memory
        concentration = self.concentration(points)
        strain, step = x @ concentration, change @ concentration
        if self.finite:
            curvature = points[self.entries : -1].reshape(self.frame.size, self.entries, -1)
            squares = self.squares(x)
            strain = strain + squares @ curvature
            step = step + (squares - self.squares(x - change)) @ curvature
        elapsed = time_step * (-points[-1]).exp() + 1e-20
        relaxed = -(-elapsed).expm1()
        stress = (1 - relaxed) * stress + relaxed / elapsed * step
        return strain - stress, (stress,)


def _relaxation_times(facts: Facts, count: int | None) -> Tensor:
    """Where the fit starts: the cell's own times with one between each pair and one beyond."""
    known = facts["relaxation_times"] or [facts["time_step_short"], facts["duration_max"]]
    low, high = math.log10(min(known)), math.log10(max(known))
    count = count or min(round(2 * (high - low)) + 2, 12)
    return torch.logspace(low, high + 0.5, count, dtype=torch.float64)
