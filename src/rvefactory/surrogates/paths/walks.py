"""Walks of unequal length as tensors, ordered so that a roll-out takes them all at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from rvefactory.results import Response
from rvefactory.store.datasets import INCREMENT_COLUMNS


class StrainHistory(Protocol):
    """A `LoadPath` or a `Response`."""

    @property
    def time(self) -> np.ndarray: ...
    @property
    def strain(self) -> np.ndarray: ...


def increments(values: np.ndarray) -> np.ndarray:
    """The change over each row of a history that starts from zero."""
    return np.diff(values, axis=0, prepend=np.zeros_like(values[:1]))


def thin(walk: Response, stride: int) -> Response:
    """Drop rows inside straight steps, keeping each corner and about every `stride`-th row.

    The path through strain and time is unchanged, so a step-consistent model loses only labels
    that lie close to their neighbours.
    """
    change = increments(np.column_stack([walk.strain, walk.time]))
    change /= np.maximum(np.abs(change).max(axis=0), 1e-300)
    direction = change / np.maximum(np.linalg.norm(change, axis=1, keepdims=True), 1e-300)
    turns = np.linalg.norm(np.diff(direction, axis=0), axis=1) > 1e-4
    corners = np.flatnonzero(np.append(turns, True))
    row = np.arange(len(walk.time))
    return select_rows(walk, (corners[np.searchsorted(corners, row)] - row) % stride == 0)


def select_rows(walk: Response, rows: np.ndarray | slice) -> Response:
    return replace(walk, **{name: getattr(walk, name)[rows] for name in INCREMENT_COLUMNS})


@dataclass(frozen=True)
class Walks:
    """The rows of several walks: every first increment, then every second, and so on.

    Longer walks come first, so the walks that are still going are always the leading ones.
    """

    strain: Tensor
    """(rows, 6) at the end of the increment."""
    increment: Tensor
    """(rows, 6)"""
    time_step: Tensor
    """(rows, 1)"""
    going: list[int]
    """How many walks have a first, second, ... increment."""
    order: np.ndarray
    """(rows,) where each row stands when the walks are laid end to end."""
    lengths: np.ndarray

    @classmethod
    def from_paths(cls, paths: Sequence[StrainHistory]) -> Self:
        lengths = np.array([len(path.time) for path in paths])
        index = np.concatenate([np.arange(length) for length in lengths])
        order = np.lexsort((-np.repeat(lengths, lengths), index))
        history = np.concatenate([np.column_stack([path.strain, path.time]) for path in paths])
        change = np.where(index[:, None] == 0, history, increments(history))
        ends, steps = (torch.as_tensor(a[order], dtype=torch.float64) for a in (history, change))
        going = np.bincount(index).tolist()
        return cls(ends[:, :6], steps[:, :6], steps[:, 6:], going, order, lengths)

    def to(self, like: Tensor) -> Self:
        """On the device and in the precision of `like`."""
        names = ("strain", "increment", "time_step")
        return replace(self, **{name: getattr(self, name).to(like) for name in names})

    def pack(self, values: Sequence[np.ndarray]) -> Tensor:
        """An array for each walk, as rows in this order."""
        return torch.as_tensor(np.concatenate(values)[self.order]).to(self.strain)

    def unpack(self, rows: Tensor) -> list[np.ndarray]:
        values = np.empty(rows.shape)
        values[self.order] = rows.detach().cpu().numpy()
        return np.split(values, np.cumsum(self.lengths)[:-1])
