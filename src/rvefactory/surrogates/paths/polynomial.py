"""Monomials, in which the smooth parts of a model are linear."""

from itertools import combinations_with_replacement

import torch
from torch import Tensor, nn


class Monomials(nn.Module):
    """Every product of `lowest` to `highest` factors out of `size` variables."""

    def __init__(self, size: int, lowest: int, highest: int) -> None:
        super().__init__()
        self.lowest, self.highest = lowest, highest
        levels = [list(combinations_with_replacement(range(size), n)) for n in range(highest + 1)]
        self.factors = [factors for level in levels[lowest:] for factors in level]
        for degree in range(2, highest + 1):
            place = {factors: index for index, factors in enumerate(levels[degree - 1])}
            recipe = [(place[factors[:-1]], factors[-1]) for factors in levels[degree]]
            self.register_buffer(f"recipe{degree}", torch.tensor(recipe).T, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """(n, size) -> (n, len(factors))"""
        levels = [x.T[:0], x.T.contiguous()]
        for degree in range(2, self.highest + 1):
            parent, variable = getattr(self, f"recipe{degree}")
            levels.append(levels[-1].index_select(0, parent) * levels[1].index_select(0, variable))
        return torch.cat([levels[0], *levels[self.lowest : self.highest + 1]]).T
