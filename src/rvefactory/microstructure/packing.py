"""Centres for particles, at least a gap apart: from each other, and from their periodic images.

In a cell that is not periodic, particles keep that gap from the faces instead.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rvefactory.microstructure.shapes import Shape, keep_apart

TRIES = 500
"""Positions tried for one particle."""
SWEEPS = 5000
PATIENCE = 250
"""Sweeps within which the total overlap must fall by a tenth."""
OVERSHOOT = 0.02
"""Particles are pushed this share of a radius further than needed, which ends the iteration."""


def adsorb(
    shapes: Sequence[Shape],
    box: tuple[int, ...],
    gap: float,
    periodic: bool,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Drop each particle at the first random position that is free. None if one finds none."""
    edges = np.array(box, float)
    reach = 2 * max((shape.outer for shape in shapes), default=1) + gap
    neighbours = _Neighbours(box, reach, periodic)
    centres = np.empty((len(shapes), len(box)))
    for number, shape in enumerate(shapes):
        margin = 0 if periodic else shape.extent + gap
        room = edges - 2 * margin
        if (room < (2 * shape.extent + gap if periodic else 0)).any():
            return None
        for _ in range(TRIES):
            centre = (margin + room * rng.random(len(box))).tolist()
            if _is_free(shape, centre, neighbours.of(centre), gap):
                break
        else:
            return None
        neighbours.add(shape, centre)
        centres[number] = centre
    return centres


Placed = tuple[Shape, Sequence[float]]


class _Neighbours:
    """Bins at least `reach` wide. Each lists the particles and images in it and around it."""

    def __init__(self, box: tuple[int, ...], reach: float, periodic: bool) -> None:
        self.axes = [(edge, max(int(edge / reach), 1)) for edge in box]
        self.periodic = periodic
        self.bins: dict[tuple[int, ...], list[Placed]] = defaultdict(list)

    def of(self, centre: Sequence[float]) -> list[Placed]:
        return self.bins[self._bin(centre)]

    def add(self, shape: Shape, centre: Sequence[float]) -> None:
        bins, images = [], []
        for x, own, (edge, count) in zip(centre, self._bin(centre), self.axes, strict=True):
            around = [i for i in (own - 1, own, own + 1) if self.periodic or 0 <= i < count]
            bins.append([i % count for i in around])
            images.append([x - i // count * edge for i in around])
        for key, image in zip(itertools.product(*bins), itertools.product(*images), strict=True):
            self.bins[key].append((shape, image))

    def _bin(self, centre: Sequence[float]) -> tuple[int, ...]:
        return tuple([int(x / edge * n) for x, (edge, n) in zip(centre, self.axes, strict=True)])


def _is_free(shape: Shape, centre: list[float], placed: list[Placed], gap: float) -> bool:
    """The balls inside and around the shapes settle most pairs, and all pairs of round ones."""
    inner, outer, close = shape.inner + gap, shape.outer + gap, []
    for other, at in placed:
        if (distance := math.dist(centre, at)) < outer + other.outer:
            if distance < inner + other.inner:
                return False
            close.append((other, at))
    return all(keep_apart(shape, other, np.subtract(at, centre), gap) for other, at in close)


def push_apart(
    radii: np.ndarray, shape: tuple[int, ...], gap: float, periodic: bool, rng: np.random.Generator
) -> np.ndarray | None:
    """For balls, past where adsorption jams: repel the pairs that overlap. None if they jam too."""
    from scipy.spatial import KDTree

    box = np.array(shape, float)
    clearance = radii[:, None] + gap
    if 2 * radii.max() + gap * (1 if periodic else 2) > box.min():
        return None
    centres = rng.random((len(radii), len(box))) * box
    before = np.inf
    for sweep in range(SWEEPS):
        # Twice, because the remainder of a tiny negative number rounds up to the box's edge.
        centres = centres % box % box if periodic else np.clip(centres, clearance, box - clearance)
        tree = KDTree(centres, boxsize=box)
        first, second = tree.query_pairs(2 * radii.max() + gap, output_type="ndarray").T
        apart = centres[second] - centres[first]
        if periodic:
            apart -= box * np.round(apart / box)
        distance = np.linalg.norm(apart, axis=1)
        overlap = np.maximum(radii[first] + radii[second] + gap - distance, 0)
        if not overlap.any():
            return centres
        if sweep % PATIENCE == 0:
            if overlap.sum() > 0.9 * before:
                break
            before = overlap.sum()
        reach = (overlap > 0) * (overlap + OVERSHOOT * radii[second]) / 2
        # The noise separates centres that coincide, and frees rows that are locked in line.
        direction = (apart + rng.normal(0, 0.01, apart.shape)) / (distance[:, None] + 0.01)
        np.subtract.at(centres, first, reach[:, None] * direction)
        np.add.at(centres, second, reach[:, None] * direction)
    return None
