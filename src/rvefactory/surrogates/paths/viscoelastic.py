"""The default model of viscoelasticity: a network of Maxwell points."""

import math

import torch
from torch import Tensor

from rvefactory.config.models_paths import Viscoelastic
from rvefactory.errors import InputError
from rvefactory.surrogates.paths.facts import PathFacts
from rvefactory.surrogates.paths.network import Memory
from rvefactory.surrogates.paths.points import PointNetwork
from rvefactory.surrogates.paths.polynomial import Monomials


class MaxwellPoints(PointNetwork):
    """Each point's stress s follows its strain u as ds/dt = du/dt - s / tau.

    The update is exact where u changes at a constant rate over the increment.
    """

    def __init__(self, settings: Viscoelastic, facts: PathFacts) -> None:
        if not facts.rate_dependent:
            raise InputError(
                "A viscoelastic model needs rate-dependent data. Use type: plastic, hyperelastic "
                "or recurrent; or, for imported paths that do depend on rate, say so in `data`."
            )
        times = _relaxation_times(facts, settings.points)
        size = len(facts.modelled)
        super().__init__(facts, len(times), squares=size * (size + 1) // 2, parameters=1)
        self.quadratic = Monomials(size, 2, 2)
        self.memory_shapes = ((size, len(times)),)
        # Start weak: a slow point that the walks hardly excite would otherwise keep its share,
        # and relax too much in a long hold.
        share = math.sqrt(0.02 / len(times))
        self.start_from(share * torch.eye(size).expand(len(times), -1, -1), times.log())

    def squares(self, x: Tensor) -> Tensor:
        return self.quadratic(x)

    def flow(self, law: Tensor, change: Tensor, time_step: Tensor, memory: Memory) -> Memory:
        (stress,) = memory
        elapsed = time_step * (-law).exp() + 1e-20
        relaxed = -(-elapsed).expm1()
        return ((1 - relaxed) * stress + relaxed / elapsed * change,)


def _relaxation_times(facts: PathFacts, count: int | None) -> Tensor:
    """Where the fit starts: the cell's own times with one between each pair and one beyond."""
    known = facts.relaxation_times or [facts.time_step_short, facts.duration_max]
    low, high = math.log10(min(known)), math.log10(max(known))
    count = count or min(round(2 * (high - low)) + 2, 12)
    return torch.logspace(low, high + 0.5, count, dtype=torch.float64)
