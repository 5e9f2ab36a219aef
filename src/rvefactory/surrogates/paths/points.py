"""A small network of material points, each with a learned strain concentration.

In the coordinates of `Frame`, point i sees the strain A_i x, of which p_i is inelastic:

    y = x - q + W f(x, q),    q = sum_i A_i p_i.

A_i is symmetric, so each point adds the energy |A_i x - p_i|^2 / 2 and dissipates on its own, and
the initial stiffness is exact. The polynomial f holds the finite-strain terms: powers of x and
the products x q. At small strain it is empty.
"""

import torch
from torch import Tensor, nn

from rvefactory.surrogates.paths.facts import Facts, Frame
from rvefactory.surrogates.paths.least_squares import SmallNetwork
from rvefactory.surrogates.paths.network import Memory, march
from rvefactory.surrogates.paths.polynomial import Monomials
from rvefactory.surrogates.paths.walks import Walks

NUDGE = 5e-4
"""The finite-difference step, which suits weights of order 1 in single precision."""


class PointNetwork(SmallNetwork):
    """A subclass gives the law of the points, `flow`, and their initial weights."""

    symmetric: Tensor

    def __init__(self, facts: Facts, points: int, parameters: int) -> None:
        """Each point has the entries of A, then `parameters` more numbers for its law."""
        super().__init__()
        self.frame = Frame(facts)
        size = self.frame.size
        self.finite = facts["kinematics"] == "finite"
        # A stiffness that was fitted to imported paths may be corrected too.
        lowest = 2 if facts["stiffness_exact"] else 1
        self.powers = Monomials(size, lowest, (3 if size < 5 else 2) if self.finite else 1)
        self.entries = size * (size + 1) // 2
        row, column = torch.triu_indices(size, size)
        symmetric = torch.zeros(size, size, dtype=torch.long)
        symmetric[row, column] = symmetric[column, row] = torch.arange(self.entries)
        self.register_buffer("symmetric", symmetric.flatten(), persistent=False)
        self.points = nn.Parameter(torch.zeros(self.entries + parameters, points).double())
        features = len(self.powers.factors) + self.finite * size**2
        self.correction = nn.Parameter(torch.zeros(features, size).double())

    def flow(
        self, points: Tensor, x: Tensor, change: Tensor, time_step: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        """The inelastic strain (d, n, points) after x has changed by `change`, and the memory.

        The memory starts with the points' stress, A x - p.
        """
        raise NotImplementedError

    def concentration(self, points: Tensor) -> Tensor:
        """(d, d, points)"""
        size = self.frame.size
        return points.index_select(0, self.symmetric).reshape(size, size, -1)

    def set_concentration(self, matrices: Tensor) -> None:
        """From symmetric matrices (points, d, d)."""
        self.points.data[self.symmetric] = matrices.flatten(1).T

    def features(self, x: Tensor, q: Tensor) -> Tensor:
        if not self.finite:
            return self.powers(x)
        return torch.cat([self.powers(x), (x[:, :, None] * q[:, None]).flatten(1)], dim=1)

    def advance(
        self, strain: Tensor, increment: Tensor, time_step: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        x = strain @ self.frame.to_x
        inelastic, memory = self.flow(
            self.points, x, increment @ self.frame.to_x, time_step, memory
        )
        q = (inelastic @ self.concentration(self.points).mT).sum(0)
        departure = self.features(x, q) @ self.correction - q if len(self.correction) else -q
        return self.frame.stress(strain, departure), memory

    def dissipated(self, strain: Tensor, increment: Tensor, old: Memory, new: Memory) -> Tensor:
        """The work of the points' mean stress on their inelastic strain."""
        local = increment @ self.frame.to_x @ self.concentration(self.points)
        work = ((old[0] + new[0]) / 2 * (local - new[0] + old[0])).sum((0, 2)).clamp(min=0)
        return work * self.frame.energy * self.frame.volume_ratio(strain)[:, 0]

    def jacobian(self, walks: Walks) -> Tensor:
        """Points do not interact, so one roll-out of nudged copies differentiates them all."""
        count, points = self.points.shape
        size, to_x = self.frame.size, self.frame.to_x
        nudges = NUDGE * torch.eye(count, count + 1).to(to_x)
        copies = (self.points[:, None] + nudges[:, :, None]).flatten(1)
        concentration = self.concentration(copies)[:, None]

        def shares(
            strain: Tensor, increment: Tensor, time_step: Tensor, memory: Memory
        ) -> tuple[Tensor, Memory]:
            inelastic, memory = self.flow(
                copies, strain @ to_x, increment @ to_x, time_step, memory
            )
            share = inelastic[0, :, None] * concentration[0]
            for axis in range(1, size):
                share.addcmul_(inelastic[axis, :, None], concentration[axis])
            return share.unflatten(2, (count + 1, points)), memory

        rest = tuple(part.tile(count + 1) for part in self.rest(walks.going[0]))
        share = torch.cat(list(march(shares, walks, rest)))
        x, q = walks.strain @ to_x, share[:, :, -1].sum(2)
        features, identity = self.features(x, q), torch.eye(size).to(x)
        # The features are linear in q, so a unit step gives their derivative exactly.
        by_q = torch.stack([self.features(x, q + unit) - features for unit in identity], dim=1)
        by_points = (share[:, :, :-1] - share[:, :, -1:]).flatten(2)
        by_correction = (features[:, None, :, None] * identity[:, None]).flatten(2)
        chain = ((by_q @ self.correction).mT - identity) / NUDGE
        return torch.cat([chain @ by_points, by_correction], dim=2)

    def firmness(self) -> Tensor:
        return torch.cat([torch.ones_like(weight).flatten() for weight in self.parameters()])
