"""The default model of non-linear elasticity: a learned strain energy."""

import torch
from torch import Tensor, nn

from rvefactory.config.models_paths import Hyperelastic
from rvefactory.errors import InputError
from rvefactory.surrogates.paths.facts import Frame, PathFacts
from rvefactory.surrogates.paths.least_squares import SmallNetwork
from rvefactory.surrogates.paths.network import Memory
from rvefactory.surrogates.paths.polynomial import Monomials
from rvefactory.surrogates.paths.walks import Walks


class Energy(SmallNetwork):
    """J y = d psi / dx, with psi = |x|^2 / 2 + sum_m c_m m(x) over monomials m of higher degree.

    J stress is the work conjugate of logarithmic strain, so a closed cycle does no work.
    """

    source: Tensor
    power: Tensor

    def __init__(self, settings: Hyperelastic, facts: PathFacts) -> None:
        if facts.dissipative:
            raise InputError(
                "A hyperelastic model has no memory, and the training walks dissipate energy. "
                "Use type: plastic, viscoelastic or recurrent."
            )
        super().__init__()
        self.frame = Frame(facts)
        size = self.frame.size
        lowest = 3 if facts.stiffness_exact else 2
        self.terms = Monomials(size, lowest, settings.degree).factors
        self.coefficients = nn.Parameter(torch.zeros(len(self.terms)).double())
        # d psi / dx_j holds the monomial m with the coefficient of m x_j, times its power of x_j.
        self.slopes = Monomials(size, lowest - 1, settings.degree - 1)
        place = {factors: index for index, factors in enumerate(self.terms)}
        source = [place[tuple(sorted((*m, j)))] for m in self.slopes.factors for j in range(size)]
        power = [[m.count(j) + 1.0 for j in range(size)] for m in self.slopes.factors]
        self.register_buffer("source", torch.tensor(source), persistent=False)
        self.register_buffer("power", torch.tensor(power).double(), persistent=False)

    def advance(
        self, strain: Tensor, increment: Tensor, time_step: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        weights = self.coefficients.index_select(0, self.source).view_as(self.power) * self.power
        kirchhoff = self.frame.stress(strain, self.slopes(strain @ self.frame.to_x) @ weights)
        return kirchhoff / self.frame.volume_ratio(strain), memory

    def dissipated(self, strain: Tensor, increment: Tensor, old: Memory, new: Memory) -> Tensor:
        return torch.zeros_like(strain[:, 0])

    def jacobian(self, walks: Walks) -> Tensor:
        slopes = self.slopes(walks.strain @ self.frame.to_x) / self.frame.volume_ratio(walks.strain)
        jacobian = slopes.new_zeros(self.frame.size, len(self.terms), len(slopes))
        for j, source in enumerate(self.source.view_as(self.power).T):
            jacobian[j, source] = (slopes * self.power[:, j]).T
        return jacobian.permute(2, 0, 1)

    def firmness(self) -> Tensor:
        return self.coefficients.new_tensor([10.0 ** (len(term) - 5) for term in self.terms])
