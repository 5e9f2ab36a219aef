"""Whether the walls of a pore meet. Contact is not modelled, so a path has to stop there.

Walls meet when one of their nodes passes through one of their triangles. An affine map changes
nothing about that, so the test is made on X + F^-1 w, which stays within the reference box.
"""

import math

import numpy as np

from rvefactory.compiling.cache import compiled
from rvefactory.fem.assembly import Assembly
from rvefactory.fem.walls import pore_walls

MARGIN = 1e-3
"""A node that passes this near a triangle, as a share of its size, passes through it."""


class Contact:
    """Arrays have three coordinates. In 2-D, a wall's edge stands for an upright triangle."""

    def __init__(self, assembly: Assembly) -> None:
        self.assembly, self.space = assembly, assembly.space
        self.cell = self.space.cell
        self.box = np.divide(self.cell.size, self.space.unit)
        self._prepared = False

    def find(self) -> np.ndarray | None:
        """Where walls first meet in the assembly's step, in the cell's own coordinates."""
        assembly, d = self.assembly, self.cell.dimension
        gradients = assembly.gradient, assembly.gradient + assembly.gradient_step
        fluctuations = assembly.displacement, assembly.displacement + assembly.step
        moves = [
            w.reshape(-1, d) @ np.linalg.pinv(np.eye(d) + gradient[:d, :d]).T
            for w, gradient in zip(fluctuations, gradients, strict=True)
        ]
        # Between voxels, walls start at least a voxel apart along some axis.
        if self.cell.mesh is None and max(map(self.space.ranks.largest, moves)) < 0.5:
            return None
        if not self._prepared:
            self._prepare()
        if not len(self.triangles):
            return None
        before, after = (self._on_walls(move) for move in moves)
        node = self._first_crossing(before, after)
        return None if node < 0 else self.positions[node, :d] * self.space.unit

    def _prepare(self) -> None:
        d, corners = self.cell.dimension, pore_walls(self.cell) / self.space.unit
        positions, triangles = np.unique(corners.reshape(-1, d), axis=0, return_inverse=True)
        self.nodes = self.space.nodes_at(positions)
        self.positions = np.pad(positions, [(0, 0), (0, 3 - d)])
        self.triangles = triangles.reshape(-1, d)
        self.radii = np.linalg.norm(corners - corners.mean(axis=1)[:, None], axis=2).max(axis=1)
        self.skin = 0.75 * float(np.median(self.radii)) if len(corners) else 0.0
        self._paired_at = np.full_like(self.positions, np.inf)
        self._prepared = True

    def _on_walls(self, move: np.ndarray) -> np.ndarray:
        ranks = self.space.ranks
        first = ranks.gather(np.array([len(move)]))[: ranks.comm.rank].sum()
        own = (first <= self.nodes) & (self.nodes < first + len(move))
        moved = np.zeros_like(self.positions)
        moved[own, : move.shape[1]] = move[self.nodes[own] - first]
        return self.positions + ranks.sum(moved)

    def _first_crossing(self, before: np.ndarray, after: np.ndarray) -> int:
        if not self.cell.periodic:  # a pore on a face closes against its mirror image
            beyond = np.abs(after[:, : len(self.box)] - self.box / 2) > self.box / 2 + MARGIN
            if beyond.any():
                return int(beyond.any(axis=1).argmax())
        steps = max(1, math.ceil(_farthest(after - before) / self.skin))
        for step in range(steps):
            start, end = (before + (after - before) * share / steps for share in (step, step + 1))
            if max(_farthest(each - self._paired_at) for each in (start, end)) > self.skin:
                self._pair(start)
            node = _crossing(self.triangles, self.pairs, self.shifts, start, end)
            if node >= 0:
                return node
        return -1

    def _pair(self, points: np.ndarray) -> None:
        """List the nodes that may reach each triangle before anything has moved by `skin`."""
        from scipy.spatial import KDTree

        d, period = len(self.box), self.box * (1 if self.cell.periodic else 4)
        corners = points[self.triangles]
        centres = corners.mean(axis=1)
        reach = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1) + 2 * self.skin
        tree = KDTree(points[:, :d] % period % period, boxsize=period)
        near = tree.query_ball_point(centres[:, :d], reach, return_sorted=False)
        triangles = np.repeat(np.arange(len(near)), [len(nodes) for nodes in near])
        nodes = np.concatenate(near).astype(np.int64)
        shifts = np.zeros((len(nodes), 3))
        shifts[:, :d] = np.rint((centres[triangles] - points[nodes])[:, :d] / period) * period
        apart = (self.nodes[self.triangles[triangles]] != self.nodes[nodes, None]).all(axis=1)
        self.pairs, self.shifts = np.column_stack([triangles, nodes])[apart], shifts[apart]
        self._paired_at = points


def _farthest(moves: np.ndarray) -> float:
    return math.sqrt((moves**2).sum(axis=1).max())


@compiled("i8(i8[:,::1], i8[:,::1], f8[:,::1], f8[:,::1], f8[:,::1])")
def _crossing(
    triangles: np.ndarray, pairs: np.ndarray, shifts: np.ndarray, start: np.ndarray, end: np.ndarray
) -> int:
    """A node that passes through its pair's triangle on the way from `start` to `end`, or -1."""

    def dot(a: tuple, b: tuple) -> float:
        return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]

    def cross(a: tuple, b: tuple) -> tuple:
        return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]

    def offset(to: int, origin: int, share: float) -> tuple:
        x = start[to, 0] - start[origin, 0], end[to, 0] - end[origin, 0]
        y = start[to, 1] - start[origin, 1], end[to, 1] - end[origin, 1]
        z = start[to, 2] - start[origin, 2], end[to, 2] - end[origin, 2]
        rest = 1 - share
        return rest * x[0] + share * x[1], rest * y[0] + share * y[1], rest * z[0] + share * z[1]

    def seen_from_corner(pair: int, share: float) -> tuple:
        """The triangle's two edges and the node, at this share of the way."""
        triangle, node = pairs[pair, 0], pairs[pair, 1]
        corner = triangles[triangle, 0]
        first = offset(triangles[triangle, 1], corner, share)
        second = (0.0, 0.0, 1.0)
        if triangles.shape[1] == 3:
            second = offset(triangles[triangle, 2], corner, share)
        x, y, z = offset(node, corner, share)
        return first, second, (x + shifts[pair, 0], y + shifts[pair, 1], z + shifts[pair, 2])

    for pair in range(len(pairs)):
        first, second, node = seen_from_corner(pair, 0.0)
        before = dot(cross(first, second), node)
        first, second, node = seen_from_corner(pair, 1.0)
        after = dot(cross(first, second), node)
        if before * after > 0 or before == after:
            continue
        first, second, node = seen_from_corner(pair, before / (before - after))
        normal = cross(first, second)
        a = dot(cross(node, second), normal) / dot(normal, normal)
        b = dot(cross(first, node), normal) / dot(normal, normal)
        if min(a, b, 1 - a - b) > -MARGIN:
            return pairs[pair, 1]
    return -1
