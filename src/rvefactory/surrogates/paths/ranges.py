"""The training range of a path model: what the walks covered, and how much of it a path uses.

`Gauge.used` is the one definition of "outside". `predict` and `update` run it, and both exports
are translated from it.
"""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any, Self

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from rvefactory.surrogates.paths.walks import StrainHistory, increments
from rvefactory.tensors.arrays import MANDEL

BOUNDS = ("strain", "direction", "path length", "turning", "time", "rate")
MARGIN = 1.1
"""Every bound lies at least this many times as far out as the training walks went."""
LEAST_AXIS = 0.05
"""Of the longest semi-axis."""
LEAST_DEPTH = 0.005
"""Of the ellipsoid."""
LEAST_TURNING = 0.05
"""Of the largest strain."""
STRAIGHT = 24
"""How many of the `_wedges` are half-spaces."""
FEW = 20
"""Fewer walks than this miss whole directions by chance."""
ROWS = 4096
"""Taken at once, since each holds its depth in every wedge."""
STILL, INSTANT = 1e-9, 1e-15
"""A smaller change of strain is round-off, and no increment takes less time."""


class Range(BaseModel, frozen=True):
    strain_min: list[float]
    strain_max: list[float]
    strain_norm_max: float
    """These three are the walks' own extremes. The rest are bounds, with their margins."""
    semi_axes: list[float]
    """(6,) of the ellipsoid that holds the strain."""
    principal: list[list[float]]
    """(6, 6) the principal directions of strain / semi_axes, as rows."""
    depths: list[float]
    """How far the strain may go into each of the `_wedges`."""
    path_length: float
    turning: float
    """The path's length less the strain's norm. It stays zero along a straight ramp."""
    time: float
    rate: float

    @classmethod
    def from_walks(cls, walks: Sequence[StrainHistory], components: list[int]) -> Self:
        seen = np.isin(range(6), components)
        strains = [walk.strain * seen for walk in walks]
        strain = np.concatenate([np.zeros((1, 6)), *strains])
        axes = np.zeros(6)
        axes[strain.any(axis=0)] = _enclosing_axes(strain[:, strain.any(axis=0)])
        axes = np.clip(axes, LEAST_AXIS * axes.max(), np.linalg.norm(strain, axis=1).max())
        axes *= _beyond([np.linalg.norm(each / axes, axis=1).max() for each in strains], 1.2)
        principal = np.linalg.eigh((strain / axes).T @ (strain / axes)).eigenvectors.T
        faces = _wedges(principal) / axes
        depths = _depths(np.array([_deepest(each, faces) for each in strains]))
        courses = [
            _course(*_histories(each, walk.time, seen))
            for each, walk in zip(strains, walks, strict=True)
        ]
        length, turning, time, rate = _beyond([course.amax(0).numpy() for course in courses])
        norm = np.linalg.norm(strain * MANDEL, axis=1).max()
        return cls(
            strain_min=strain.min(axis=0).tolist(),
            strain_max=strain.max(axis=0).tolist(),
            strain_norm_max=norm,
            semi_axes=axes.tolist(),
            principal=principal.tolist(),
            depths=depths.tolist(),
            path_length=length,
            turning=turning + LEAST_TURNING * norm,
            time=max(time, INSTANT),
            rate=rate,
        )

    @classmethod
    def from_extremes(cls, stored: dict[str, Any], duration: float) -> Self:
        """Formats 1 and 2 kept no directions but the components' own."""
        axes = MARGIN * stored["strain_norm_max"] / MANDEL
        extremes = np.array([stored["strain_max"], np.negative(stored["strain_min"])])
        depths = np.ones(_wedges(np.eye(6)).shape[1])
        depths[:12] = (MARGIN * extremes / axes).ravel() + LEAST_AXIS * LEAST_DEPTH
        return cls(
            **{name: stored[name] for name in ("strain_min", "strain_max", "strain_norm_max")},
            semi_axes=axes.tolist(),
            principal=np.eye(6).tolist(),
            depths=depths.tolist(),
            path_length=MARGIN * stored["path_length_max"],
            turning=MARGIN * stored["path_length_max"],
            time=max(MARGIN * duration, INSTANT),
            rate=MARGIN * stored["rate_max"],
        )


class Gauge(nn.Module):
    """How much of each of the `BOUNDS` a material point has used. Past 1, it is outside.

    A point's tally holds its path length, its time under load, and then those shares.
    """

    size = 2 + len(BOUNDS)
    seen: Tensor
    to_unit: Tensor
    faces: Tensor
    per_bound: Tensor

    def __init__(self, bounds: Range, seen: np.ndarray, remembers: bool, timed: bool) -> None:
        """`seen` marks the strain components that matter. Memory keeps each share's peak."""
        super().__init__()
        self.remembers = remembers
        to_unit = seen / np.array(bounds.semi_axes)
        faces = _wedges(np.array(bounds.principal)) * to_unit / np.c_[bounds.depths]
        limits = [bounds.path_length, bounds.turning, bounds.time, bounds.rate]
        per_bound = np.divide([remembers, remembers, timed, timed], limits)
        arrays = {"seen": seen, "to_unit": to_unit, "faces": faces.mT, "per_bound": per_bound}
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array).double().contiguous(), persistent=False)

    def used(self, strain: Tensor, course: Tensor) -> Tensor:
        """(n, bounds) at these strains, reached by this `_course`."""
        depth = torch.minimum(strain @ self.faces[0], strain @ self.faces[1]).amax(1, keepdim=True)
        return torch.cat([_norm(strain * self.to_unit), depth, course * self.per_bound], dim=1)

    def step(self, strain: Tensor, increment: Tensor, time_step: Tensor, tally: Tensor) -> Tensor:
        """The tally after an increment that ends at `strain`. `time_step` is (n, 1)."""
        length, time, before = tally.split([1, 1, len(BOUNDS)], dim=1)
        weights = self.seen * strain.new_tensor(MANDEL)
        distance = _norm(increment * weights)
        length = length + distance
        time = time + _under_load(time_step, length)
        used = self.used(
            strain, _course(_norm(strain * weights), distance, time_step, length, time)
        )
        return torch.cat([length, time, used.maximum(before) if self.remembers else used], dim=1)

    def along(self, path: StrainHistory) -> np.ndarray:
        """(rows, bounds): what `step` gives row by row, all at once."""
        course = _course(*_histories(path.strain, path.time, self.seen.numpy(force=True)))
        columns = (each.to(self.seen).split(ROWS) for each in (torch.tensor(path.strain), course))
        used = torch.cat([self.used(*block) for block in zip(*columns, strict=True)])
        return (used.cummax(0).values if self.remembers else used).numpy(force=True)


def _course(
    norm: Tensor, distance: Tensor, time_step: Tensor, length: Tensor, time: Tensor
) -> Tensor:
    """(n, 4) path length, turning, time and rate."""
    rate = (distance - STILL).clamp(min=0) / (time_step + INSTANT)
    return torch.cat([length, (length - norm).clamp(min=0), time, rate], dim=1)


def _histories(strain: np.ndarray, time: np.ndarray, seen: np.ndarray) -> tuple[Tensor, ...]:
    """The arguments of `_course` along a whole path."""
    mandel = strain * seen * MANDEL
    distance = _norm(torch.tensor(increments(mandel)))
    time_step, length = torch.tensor(increments(time)).double()[:, None], distance.cumsum(0)
    loaded = _under_load(time_step, length).cumsum(0)
    return _norm(torch.tensor(mandel)), distance, time_step, length, loaded


def _under_load(time_step: Tensor, length: Tensor) -> Tensor:
    """Time at rest, before any strain, changes nothing in a material."""
    return torch.where(length > STILL, time_step, 0.0)


def _norm(rows: Tensor) -> Tensor:
    return (rows * rows).sum(1, keepdim=True).sqrt()


def _wedges(principal: np.ndarray) -> np.ndarray:
    """(2, wedges, 6) normals a and b. A strain x lies min(a . x, b . x) deep in a wedge.

    First, with a = b, come both ways along each component and each principal direction. Then come
    the four quadrants of each pair of components, which tell combined loads from single ones.
    """
    unit = np.eye(6)
    straight = [(a, a) for a in np.concatenate([unit, -unit, principal, -principal])]
    quadrants = [pair for a, b in combinations(unit, 2) for pair in product((a, -a), (b, -b))]
    return np.swapaxes(straight + quadrants, 0, 1)


def _deepest(strain: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(wedges,) how far one walk goes into each."""
    blocks = np.split(strain, range(ROWS, len(strain), ROWS))
    return np.max([(block @ faces.mT).min(0).max(0) for block in blocks], axis=0).clip(0)


def _depths(deepest: np.ndarray) -> np.ndarray:
    """The bound of each wedge, from each walk's depth in it."""
    few = len(deepest) < FEW
    # Where many walks all stay shallow, their loading confines them, as free sides do.
    confined = (deepest.max(axis=0) < 0.1) & (not few)
    depths = _beyond(deepest, np.where(confined, 1.4, 2))
    own = depths[STRAIGHT:]
    of_the_pair = own.reshape(-1, 4).max(axis=1).repeat(4)
    depths[STRAIGHT:] = of_the_pair if few else np.minimum(of_the_pair, 3 * own)
    return depths + LEAST_DEPTH


def _enclosing_axes(points: np.ndarray) -> np.ndarray:
    """The semi-axes of the smallest upright ellipsoid about the origin that holds the points.

    Walks end on the ellipsoid of their loading's `limit`, so this finds it again. It is
    Titterington's iteration, which moves weight to the points that lie furthest out.
    """
    squares = points**2
    weights = np.full(len(squares), 1 / len(squares))
    for _ in range(200):
        spread = weights @ squares
        weights = weights * (squares @ (1 / spread)) / len(spread)
        kept = weights > 1e-20
        squares, weights = squares[kept], weights[kept]
    return np.sqrt(spread * (points**2 @ (1 / spread)).max())


def _beyond(peaks: Sequence[Any] | np.ndarray, most: float | np.ndarray = 2.0) -> np.ndarray:
    """A bound that one more walk would hardly pass, from each walk's own peak.

    It lies beyond the highest peak by three times the scatter of the highest few, and at `most`
    so many times as far out. Repeats of one test have no scatter, and get the least margin.
    """
    ranked = np.sort(peaks, axis=0)[::-1]
    highest, scatter = ranked[0], ranked[0] - ranked[min(len(ranked) // 3, 15)]
    return np.clip(highest + 3 * scatter, MARGIN * highest, most * highest)
