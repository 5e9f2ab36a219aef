"""Linear viscoelasticity, with one Prony series for the shear and the bulk modulus."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rvefactory.laws.base import Isotropic, Motion, State, Update
from rvefactory.laws.parameters import FileField, Fraction, Positive, RandomField
from rvefactory.settings import Settings
from rvefactory.tensors.scalar import TINY, Scalar, exp, maximum, where
from rvefactory.tensors.tensor import ZERO, Tensor, inner


class Term(Settings):
    g: Fraction
    """The share of the instantaneous modulus that relaxes."""
    tau: Positive
    """Its relaxation time."""


class Prony(Isotropic):
    """E(t) = young (1 - sum_k g_k (1 - exp(-t / tau_k))).

    Each term is a spring of stiffness g C in series with a dashpot. The state holds the strain
    and each spring's strain. The update is exact for a constant strain rate.
    """

    law: Literal["prony"] = "prony"
    rate_dependent = exact = True
    terms: Annotated[list[Term], Field(min_length=1)]

    @model_validator(mode="after")
    def _leaves_a_solid(self) -> Self:
        shares = [term.g for term in self.terms if not isinstance(term.g, FileField)]
        _check_total(
            [g.mean * (1 + g.kappa / 2) if isinstance(g, RandomField) else g for g in shares]
        )
        return self

    def on_voxels(self, labels: np.ndarray, seed: int) -> Self:
        _check_total([term.g for term in self.terms])
        return self

    def initial_state(self) -> State:
        return (ZERO,) * (1 + len(self.terms))

    def update(self, motion: Motion, state: State) -> Update:
        strain = state[0] + motion.increment
        elastic_strain = (1 - sum(term.g for term in self.terms)) * strain
        springs, loss = [], 0.0
        for term, old in zip(self.terms, state[1:], strict=True):
            decay, first, second = _ramp_weights(motion.dt / term.tau)
            new = decay * old + first * motion.increment
            mean = first * old + second * motion.increment
            work = inner(mean, self.elastic_stress(motion.increment))
            loss += term.g * maximum(work - self._energy(new) + self._energy(old), 0.0)
            elastic_strain += term.g * new
            springs.append(new)
        return Update(self.elastic_stress(elastic_strain), (strain, *springs), viscous_loss=loss)

    def _energy(self, strain: Tensor) -> Scalar:
        return inner(strain, self.elastic_stress(strain)) / 2


def _ramp_weights(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """exp(-x), (1 - exp(-x)) / x and (1 - that) / x, by series where they would cancel."""
    decay = exp(-x)
    series = 1 / 2 - x * (1 / 6 - x * (1 / 24 - x / 120))
    first = where(x < 1e-2, 1 - x * series, (1 - decay) / (x + TINY))
    return decay, first, where(x < 1e-2, series, (1 - first) / (x + TINY))


def _check_total(shares: list[Scalar]) -> None:
    if (total := np.max(sum(shares), initial=0)) > 1 + 1e-12:
        raise ValueError(f"the terms' g add up to {total:g}; the most allowed is 1")
