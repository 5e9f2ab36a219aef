"""The models of Ge and Tagarielli, Scientific Reports 11 (2021), with its equation numbers.

They know the three normal components only. Stress and plastic work are divided by the mean
Young's modulus throughout.
"""

from typing import ClassVar

import torch
from torch import Tensor

from rvefactory.config.models_paths import PaperNetwork
from rvefactory.errors import InputError
from rvefactory.surrogates.paths.facts import PathFacts
from rvefactory.surrogates.paths.network import Memory, PathNetwork
from rvefactory.surrogates.paths.paper.perceptrons import Perceptrons


class PaperModel(PathNetwork):
    """Each increment turns the stress and one history variable at its start into new ones."""

    memory_shapes = ((3,), (1,))
    input_count: ClassVar[int]
    networks: ClassVar[tuple[str, ...]] = ("regression",)
    stiffness: Tensor
    compliance: Tensor

    def __init__(self, settings: PaperNetwork, facts: PathFacts) -> None:
        super().__init__()
        if max(facts.components) > 2 or facts.plane == "stress":
            raise InputError(
                f"{settings.type} takes the three normal strains only, and this data has shear or "
                "is in plane stress. Use type: hyperelastic, viscoelastic, plastic or recurrent."
            )
        self.young = facts.young_mean
        self.time_unit = max(facts.relaxation_times, default=facts.duration_max)
        stiffness = torch.tensor(facts.stiffness, dtype=torch.float64)[:3, :3] / self.young
        self.register_buffer("stiffness", stiffness.contiguous())
        self.register_buffer("compliance", torch.linalg.pinv(stiffness).contiguous())
        self.perceptrons = Perceptrons(len(self.networks), self.input_count, settings.width, 3)
        self.double()

    def inputs(
        self, strain: Tensor, stress: Tensor, history: Tensor, change: Tensor, time_step: Tensor
    ) -> list[Tensor]:
        """The networks' input, from the values at the start of an increment."""
        raise NotImplementedError

    def targets(self, stress: Tensor, rise: Tensor, change: Tensor, work: Tensor) -> list[Tensor]:
        """What each regression learns, from the rise in stress, strain and plastic work."""
        return [rise]

    def respond(self, outputs: Tensor, stress: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
        """The rise in stress, and in plastic work, that the networks' outputs stand for."""
        return outputs[0], torch.zeros_like(change[:, :1])

    def history_rise(self, rise: Tensor, change: Tensor, work: Tensor) -> Tensor:
        return work

    def outputs(
        self, strain: Tensor, increment: Tensor, time_step: Tensor, memory: Memory
    ) -> Tensor:
        stress, history = memory
        change = increment[:, :3]
        inputs = self.inputs(strain[:, :3] - change, stress, history, change, time_step)
        return self.perceptrons(torch.cat(inputs, dim=1))

    def advance(
        self, strain: Tensor, increment: Tensor, time_step: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        stress, history = memory
        change = increment[:, :3]
        rise, work = self.respond(
            self.outputs(strain, increment, time_step, memory), stress, change
        )
        stress, history = stress + rise, history + self.history_rise(rise, change, work)
        return torch.cat([stress * self.young, torch.zeros_like(stress)], dim=1), (stress, history)


class Hyperelastic(PaperModel):
    """Eq. 12: stress from strain."""

    input_count = 3

    def inputs(
        self, strain: Tensor, stress: Tensor, history: Tensor, change: Tensor, time_step: Tensor
    ) -> list[Tensor]:
        return [strain + change]

    def targets(self, stress: Tensor, rise: Tensor, change: Tensor, work: Tensor) -> list[Tensor]:
        return [stress + rise]

    def respond(self, outputs: Tensor, stress: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
        return super().respond(outputs - stress, stress, change)


class Viscoelastic(PaperModel):
    """Eq. 15: the rise in stress from strain, stress, strain rate and time step."""

    input_count = 10

    def inputs(
        self, strain: Tensor, stress: Tensor, history: Tensor, change: Tensor, time_step: Tensor
    ) -> list[Tensor]:
        elapsed = time_step / self.time_unit
        return [strain, stress, change / elapsed.clamp(min=1e-12), elapsed]


class PlasticI(PaperModel):
    """Eqs. 17 to 19: a classifier picks between linear elasticity and a regression."""

    input_count = 9
    networks: ClassVar[tuple[str, ...]] = ("classifier", "regression")

    def inputs(
        self, strain: Tensor, stress: Tensor, history: Tensor, change: Tensor, time_step: Tensor
    ) -> list[Tensor]:
        return [stress, strain, change]

    def yields(self, outputs: Tensor) -> Tensor:
        """A logit of 0 is the paper's output of 0.5."""
        return outputs[0, :, :1] >= 0

    def flow(self, outputs: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
        """The rise in stress and in plastic work over an elastic-plastic increment."""
        return outputs[1], torch.zeros_like(change[:, :1])

    def respond(self, outputs: Tensor, stress: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
        plastic = self.yields(outputs)
        rise, work = self.flow(outputs, change)
        return torch.where(plastic, rise, change @ self.stiffness.T), plastic * work


class PlasticII(PlasticI):
    """Eqs. 20 to 22: in terms of plastic strain, whose accumulated value is the history."""

    input_count = 10

    def inputs(
        self, strain: Tensor, stress: Tensor, history: Tensor, change: Tensor, time_step: Tensor
    ) -> list[Tensor]:
        elastic = stress @ self.compliance.T
        return [elastic, strain - elastic, history, change]

    def targets(self, stress: Tensor, rise: Tensor, change: Tensor, work: Tensor) -> list[Tensor]:
        return [change - rise @ self.compliance.T]

    def flow(self, outputs: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
        return (change - outputs[1]) @ self.stiffness.T, torch.zeros_like(change[:, :1])

    def history_rise(self, rise: Tensor, change: Tensor, work: Tensor) -> Tensor:
        plastic = change - rise @ self.compliance.T
        return (2 / 3) ** 0.5 * plastic.norm(dim=1, keepdim=True)


class PlasticIII(PlasticI):
    """Eqs. 24 and 25: plastic work is the history, and a second regression predicts it."""

    input_count = 10
    networks = ("classifier", "regression", "work")

    def inputs(
        self, strain: Tensor, stress: Tensor, history: Tensor, change: Tensor, time_step: Tensor
    ) -> list[Tensor]:
        return [strain, stress, history, change]

    def targets(self, stress: Tensor, rise: Tensor, change: Tensor, work: Tensor) -> list[Tensor]:
        return [rise, work]

    def flow(self, outputs: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
        return outputs[1], outputs[2, :, :1]

    def dissipated(self, strain: Tensor, increment: Tensor, old: Memory, new: Memory) -> Tensor:
        return (new[1] - old[1])[:, 0] * self.young
