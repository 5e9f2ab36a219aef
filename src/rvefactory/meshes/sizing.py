"""How long the elements around a generator's particles should be. Lengths are in voxels.

Each spot that needs small elements is a sphere (or a point) with a length of its own. Away from it
the length grows in proportion to the distance, and the smallest of all these lengths holds.
"""

import math
from collections.abc import Iterator

import numpy as np

from rvefactory.microstructure.shapes import Ball, Layout, Outlined, Shape

PER_TURN = {(2, 1): 96, (2, 2): 48, (3, 1): 32, (3, 2): 14}
"""Elements around a circle or sphere, by dimension and order."""
GROWTH = {2: 0.25, 3: 0.5}
"""Of the length, for each unit of distance."""
NECK = {2: 0.4, 3: 1.0}
"""Stress varies along a neck of thickness t and curvature k over sqrt(t / k). Elements are this
share of that."""

Spot = tuple[np.ndarray, float, float]
"""Centre, radius and element length."""


class Sizes:
    """The element length at any point. `layout` lists periodic images as particles of their own."""

    def __init__(self, layout: Layout, largest: float, order: int) -> None:
        self.dimension, self.largest = len(layout.box), largest
        self.growth = GROWTH[self.dimension]
        turn = 2 * math.pi / PER_TURN[self.dimension, order]
        spots = [*_curved(layout, turn), *_necks(layout), *_near_faces(layout)]
        spots = [spot for spot in spots if spot[2] < largest]
        self.centres = np.array([spot[0] for spot in spots]).reshape(-1, self.dimension)
        self.radii, self.lengths = np.array([spot[1:] for spot in spots]).reshape(-1, 2).T
        self.width = (math.prod(layout.box) / (len(spots) + 1)) ** (1 / self.dimension)
        self.bins: dict[tuple[float, ...], np.ndarray] = {}

    def at(self, *point: float) -> float:
        point = point[: self.dimension]
        key = tuple([x // self.width for x in point])
        if key not in self.bins:
            # Only the spots that can give the least length somewhere in the bin.
            lengths = self._lengths(np.add(key, 0.5) * self.width, slice(None))
            slack = self.growth * self.width * math.sqrt(self.dimension)
            self.bins[key] = np.flatnonzero(lengths <= lengths.min(initial=self.largest) + slack)
        return float(self._lengths(np.array(point), self.bins[key]).min(initial=self.largest))

    def _lengths(self, point: np.ndarray, spots: np.ndarray | slice) -> np.ndarray:
        distance = np.sqrt(np.square(self.centres[spots] - point).sum(axis=1))
        return self.lengths[spots] + self.growth * np.abs(distance - self.radii[spots])


def _curved(layout: Layout, turn: float) -> Iterator[Spot]:
    """No element along an edge turns by more than `turn` radians."""
    for centre, shape in zip(layout.centres, layout.shapes, strict=True):
        if isinstance(shape, Ball):
            yield centre, shape.radius, turn * shape.radius
        else:
            for point in shape.outline[:-1:2]:
                yield centre + point, 0, turn * min(1 / _curvature(shape, point), shape.outer)


def _necks(layout: Layout) -> Iterator[Spot]:
    from scipy.spatial import KDTree, distance

    centres, shapes = layout.centres, layout.shapes
    reach = 3 * max((shape.outer for shape in shapes), default=0)
    for a, b in sorted(KDTree(centres).query_pairs(reach)):
        offset = centres[b] - centres[a]
        ours, theirs = _facing(shapes[a], offset), _facing(shapes[b], -offset)
        distances = distance.cdist(ours, theirs + offset)
        i, j = np.unravel_index(distances.argmin(), distances.shape)
        curvature = _curvature(shapes[a], ours[i]) + _curvature(shapes[b], theirs[j])
        middle = centres[a] + (ours[i] + theirs[j] + offset) / 2
        yield middle, 0, NECK[len(offset)] * math.sqrt(distances[i, j] / curvature)


def _near_faces(layout: Layout) -> Iterator[Spot]:
    """The neck between a particle and a face, or the thin cap that the face cuts off."""
    dimension = len(layout.box)
    for centre, shape in zip(layout.centres, layout.shapes, strict=True):
        for direction in (*np.eye(dimension), *-np.eye(dimension)):
            axis, points = np.abs(direction).argmax(), _facing(shape, direction)
            tip = points[(points @ direction).argmax()]
            thickness = min(abs(centre[axis] + tip[axis] - face) for face in (0, layout.box[axis]))
            yield centre + tip, 0, NECK[3] * math.sqrt(thickness / _curvature(shape, tip))


def _facing(shape: Shape, direction: np.ndarray) -> np.ndarray:
    """Points of the edge, among which is the furthest in that direction."""
    if isinstance(shape, Outlined):
        return shape.outline
    return shape.radius * direction[None] / np.linalg.norm(direction)


def _curvature(shape: Shape, point: np.ndarray) -> float:
    """Of a circle, sphere or ellipse with half axes a and b: a b / (a^2 + b^2 - r^2)^(3/2)."""
    a, b = shape.outer, shape.inner
    return a * b / (a * a + b * b - point @ point) ** 1.5
