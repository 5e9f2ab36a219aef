"""A mesh of one kind of element, in a box."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rvefactory.meshes.kinds import KINDS, Kind

NO_ELEMENT = -1
"""The label of a voxel whose centre lies in no element."""
PAIRS = 100_000
"""Of an element and a voxel, tested at a time."""


@dataclass(frozen=True)
class Mesh:
    points: np.ndarray
    """(n, d), with d 2 or 3. Every node is in use, and the box starts at 0."""
    elements: np.ndarray
    """(m, k) node numbers in VTK's order. Every Jacobian is positive."""
    kind: str
    """meshio's name for the elements: a key of KINDS."""
    labels: np.ndarray
    """(m,) integer tags."""
    names: dict[str, int]
    """The tags that have names."""
    size: tuple[float, ...]
    """The edges of the box."""

    @cached_property
    def volumes(self) -> np.ndarray:
        """(m,), exact for curved elements too. Areas in 2-D."""
        return KINDS[self.kind].measure(self.points, self.elements)[0]

    def select(self, mask: np.ndarray) -> "Mesh":
        """Those elements, in the same box. Elements and nodes keep their order."""
        points, elements = in_use(self.points, self.elements[mask])
        return replace(self, points=points, elements=elements, labels=self.labels[mask])

    def picture(self, shape: tuple[int, ...]) -> np.ndarray:
        """The label at the centre of each voxel of a grid over the box, or NO_ELEMENT."""
        kind = KINDS[self.kind]
        nodes = (self.points * np.divide(shape, self.size) - 0.5)[self.elements]
        low, high = nodes.min(axis=1), nodes.max(axis=1)
        bulge = (0.15 if kind.order == 2 else 1e-9) * (high - low).max(axis=1, keepdims=True)
        first = np.ceil(low - bulge).astype(int).clip(0, shape)
        widths = np.floor(high + bulge + 1).astype(int).clip(0, shape) - first
        starts = np.concatenate([[0], np.cumsum(widths.prod(axis=1))])

        picture = np.full(shape, NO_ELEMENT, self.labels.dtype)
        for start in range(0, starts[-1], PAIRS):
            pairs = np.arange(start, min(start + PAIRS, starts[-1]))
            element = np.searchsorted(starts, pairs, side="right") - 1
            voxels, rest = first[element], pairs - starts[element]
            for axis in range(len(shape)):
                rest, offset = np.divmod(rest, widths[element, axis])
                voxels[:, axis] += offset
            held = _held(kind, nodes[element], voxels)
            picture[*voxels[held].T] = self.labels[element[held]]
        return picture


def in_use(points: np.ndarray, elements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points that the elements use, and the elements numbered to match."""
    used = np.zeros(len(points), bool)
    used[elements] = True
    return points[used], (np.cumsum(used) - 1)[elements]


def position(point: np.ndarray) -> str:
    """A point, for a message."""
    return "(" + ", ".join(f"{value:.6g}" for value in point) + ")"


def _held(kind: Kind, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The rows whose element holds its target, by Newton's method on x(s) = target."""
    rows, at = np.arange(len(nodes)), kind.corners.mean(axis=0, keepdims=True)
    held = []
    for _ in range(12):
        transposed = nodes[rows].transpose(0, 2, 1)
        miss = targets[rows, :, None] - transposed @ kind.shape(at)[:, :, None]
        step = np.linalg.solve(transposed @ kind.gradients(at), miss)[:, :, 0]
        at, length = at + step, np.abs(step).max(axis=1)
        outside, settled = kind.outside(at), length < 1e-6
        held.append(rows[settled & (outside < 1e-9)])
        going = ~settled & (outside < 0.6 * length)
        rows, at = rows[going], at[going]
    return np.concatenate(held)
