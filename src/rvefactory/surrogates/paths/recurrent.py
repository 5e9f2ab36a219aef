"""A general recurrent cell: the linearised minimal state cell of Bonatti and Mohr."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rvefactory.config.models_paths import Recurrent
from rvefactory.results import Response
from rvefactory.surrogates.paths.facts import Frame, PathFacts
from rvefactory.surrogates.paths.least_squares import FramedNetwork, Labels
from rvefactory.surrogates.paths.network import Memory
from rvefactory.surrogates.training import History, Run, descend, fit, one_cycle


class StateCell(FramedNetwork):
    """The state h moves towards a target b at a rate a, for each unit of path length l:

        dh / dl = a (b - h),    y = W h.

    A network gives a and b from h and the direction of the increment. With those frozen, the
    equation is integrated exactly. Freezing them half-way along a substep is of second order.
    For rate-dependent material a second pair of a and b acts for each unit of time.
    """

    def __init__(self, settings: Recurrent, facts: PathFacts) -> None:
        super().__init__()
        self.frame = Frame(facts)
        self.memory_shapes = ((settings.state,),)
        self.evaluations = settings.evaluations
        self.scale = 4 * facts.secant_share
        self.timed = facts.rate_dependent
        self.time_unit = (facts.time_step_short * facts.duration_max) ** 0.5
        widths = [settings.state + self.frame.size] + [settings.width] * (settings.depth - 1)
        self.layers = nn.ModuleList(nn.Linear(width, 2 * settings.width) for width in widths)
        self.by_strain = nn.Linear(settings.width, 2 * settings.state)
        if self.timed:
            self.by_time = nn.Sequential(
                nn.Linear(settings.state, settings.width),
                nn.Tanh(),
                nn.Linear(settings.width, 2 * settings.state),
            )
        self.output = nn.Linear(settings.state, self.frame.size, bias=False)
        self.double()

    def advance(
        self, strain: Tensor, increment: Tensor, time_step: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        (state,) = memory
        change = increment @ self.frame.to_x
        squared = (change * change).sum(1, keepdim=True)
        length = (squared + 1e-30).sqrt()
        # A zero increment has no direction. It goes past the cell, for an elastic tangent.
        resting = torch.where(squared < 1e-28, change, 0.0)
        direction = (change - resting) / length
        substeps = -(-self.evaluations // 2)
        part = torch.cat([length, time_step / self.time_unit], dim=1) / substeps
        whole, half = part.chunk(2, dim=1), (part / 2).chunk(2, dim=1)
        for _ in range(substeps):
            middle = self._moved(state, state, direction, *half) if self.evaluations > 1 else state
            state = self._moved(state, middle, direction, *whole)
        y = self.scale * self.output(state) + resting
        return self.frame.stress(strain, y - strain @ self.frame.to_x), (state,)

    def _moved(
        self, state: Tensor, at: Tensor, direction: Tensor, length: Tensor, time: Tensor
    ) -> Tensor:
        """The state after this length and time, with a and b frozen at the state `at`."""
        hidden = torch.cat([at, direction], dim=1)
        for layer in self.layers:
            left, right = (2 * layer(hidden)).tanh().chunk(2, dim=1)
            hidden = left * right
        rate, target = self.by_strain(hidden).chunk(2, dim=1)
        decay, gap = rate.exp() * length, target.tanh() - state
        if self.timed:
            rate, target = self.by_time(at).chunk(2, dim=1)
            relaxation = rate.exp() * time
            # The target is a multiple of the state, so that material at rest stays there.
            pull = decay * gap + relaxation * (target.tanh() * at - state)
            decay = decay + relaxation
            gap = pull / decay
        return state - (-decay).expm1() * gap


def fit_recurrent(
    network: StateCell,
    training: Sequence[Response],
    validation: Sequence[Response],
    settings: Recurrent,
    run: Run,
    name: str,
) -> History:
    """Adam through time, in single precision."""
    single = network.single_precision().to(run.device)
    assert isinstance(single, StateCell)
    groups = -(-len(training) // settings.batch_size)
    batches = [Labels.from_walks(training[i::groups], single.frame) for i in range(groups)]
    held_out = Labels.from_walks(validation, single.frame)

    def error(labels: Labels) -> Tensor:
        return (labels.residual(single).square().sum() / labels.walks.going[0]).sqrt()

    optimiser = torch.optim.Adam(single.parameters(), betas=(0.9, 0.99), fused=True)
    history = fit(
        single,
        optimiser,
        descend(optimiser, lambda rows: error(batches[rows]), one_cycle(settings.learning_rate)),
        lambda: error(held_out),
        rows=groups,
        batch_size=1,
        epochs=settings.epochs,
        run=run,
        name=name,
    )
    network.load_state_dict(dict(single.named_parameters()), strict=False)
    return history
