"""The exact shapes of particles, about their own centres. Lengths are in voxels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

ANGLES = np.linspace(-np.pi, np.pi, 257)
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
SAGITTA = 1e-4
"""How far an edge may stray from the polygon of its `outline`, as a share of `outer`."""


@dataclass(frozen=True)
class Ball:
    """A circle or a sphere."""

    radius: float

    @property
    def inner(self) -> float:
        """The radius of the largest ball about the centre that the shape holds."""
        return self.radius

    @property
    def outer(self) -> float:
        """The radius of the smallest ball about the centre that holds the shape."""
        return self.radius

    @property
    def extent(self) -> float:
        """How far the shape reaches from its centre along each axis."""
        return self.radius

    def holds(self, offsets: Sequence[np.ndarray]) -> np.ndarray:
        """Whether points lie inside, given their offsets from the centre along each axis."""
        return np.less_equal(sum(offset**2 for offset in offsets), self.radius**2)


class Outlined:
    """A plane shape that is not round."""

    outline: np.ndarray
    """(257, 2) points along the edge; the last repeats the first."""

    @cached_property
    def extent(self) -> np.ndarray:
        return np.array([np.abs(column).max() for column in self.outline.T]) * (1 + SAGITTA)

    @cached_property
    def step(self) -> float:
        """The longest side of the outline."""
        return np.hypot(*(self.outline[1:] - self.outline[:-1]).T).max()


@dataclass
class Ellipse(Outlined):
    outer: float
    """Half of the long axis."""
    inner: float
    """Half of the short axis."""
    angle: float
    """Of the long axis, in radians from x towards y."""

    def __post_init__(self) -> None:
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        self.axes = np.array([[cos, sin], [-sin, cos]])
        self.outline = DIRECTIONS @ (self.axes * [[self.outer], [self.inner]])

    def holds(self, offsets: Sequence[np.ndarray]) -> np.ndarray:
        (x, y), (cos, sin) = offsets, self.axes[0]
        along, across = (cos * x + sin * y) / self.outer, (cos * y - sin * x) / self.inner
        return along**2 + across**2 <= 1


@dataclass
class Star(Outlined):
    reach: np.ndarray
    """The distance from the centre to the edge at each of ANGLES."""

    def __post_init__(self) -> None:
        self.inner, self.outer = float(self.reach.min()), float(self.reach.max())
        self.outline = self.reach[:, None] * DIRECTIONS

    def holds(self, offsets: Sequence[np.ndarray]) -> np.ndarray:
        x, y = offsets
        return x**2 + y**2 <= np.interp(np.arctan2(y, x), ANGLES, self.reach) ** 2


Shape = Ball | Ellipse | Star


def keep_apart(one: Shape, other: Shape, offset: np.ndarray, gap: float) -> bool:
    """Whether two shapes are at least `gap` apart, when the other's centre is at `offset`."""
    distance = np.linalg.norm(offset)
    if isinstance(one, Ball) or isinstance(other, Ball):
        return bool(distance >= one.outer + other.outer + gap)
    # Edges can pass closer than the points of their outlines, by this allowance at most.
    gap = np.hypot(gap + SAGITTA * (one.outer + other.outer), max(one.step, other.step) / 2)
    ours, theirs = one.outline @ offset, other.outline @ offset + distance**2
    ours, theirs = (
        one.outline[ours > theirs.min() - gap * distance],
        other.outline[theirs < ours.max() + gap * distance] + offset,
    )
    if not len(ours):
        return True
    if one.holds(list(theirs.T)).any() or other.holds(list((ours - offset).T)).any():
        return False
    squares = (ours[:, :1] - theirs[:, 0]) ** 2 + (ours[:, 1:] - theirs[:, 1]) ** 2
    return bool(squares.min(initial=np.inf) >= gap**2)


@dataclass(frozen=True)
class Layout:
    """Particles in a box. Those that cross a face come back in at the opposite one."""

    box: tuple[int, ...]
    centres: np.ndarray
    """(particles, dimension)."""
    shapes: Sequence[Shape]

    def draw(self) -> np.ndarray:
        """1 in the voxels whose centres lie in a particle, and 0 in the others."""
        filled = np.zeros(self.box, bool)
        for centre, shape in zip(self.centres, self.shapes, strict=True):
            first = np.floor(centre - shape.extent).astype(int).tolist()
            last = np.ceil(centre + shape.extent).astype(int).tolist()
            voxels = np.ix_(*map(np.arange, first, last))
            inside = shape.holds([v + (0.5 - c) for v, c in zip(voxels, centre, strict=True)])
            if min(first) >= 0 and all(map(int.__le__, last, self.box)):
                filled[*map(slice, first, last)] |= inside
            else:
                filled[*((first + np.argwhere(inside)) % self.box).T] = True
        return filled.view(np.uint8)

    def shares_no_node(self) -> bool:
        """As voxels, do the particles keep clear of each other and of their periodic images?"""
        owners = np.zeros(self.box, int)
        for centre, shape in zip(self.centres, self.shapes, strict=True):
            nodes = Layout(self.box, centre[None], [shape]).draw()
            for axis in range(nodes.ndim):
                if np.moveaxis(nodes, axis, 0).reshape(self.box[axis], -1).any(axis=1).all():
                    return False
                nodes = nodes | np.roll(nodes, 1, axis)
            owners += nodes
        return bool(owners.max(initial=0) <= 1)
