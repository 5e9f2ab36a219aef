"""Join the squares of the tree into a mesh of hybrid stress elements."""

from dataclasses import dataclass

import numpy as np

from rvefactory.quadtree.element import ScaledBoundaryElement, hybrid_element
from rvefactory.quadtree.tree import leaves

# An element has eight slots for nodes, anticlockwise: corners are even, hanging nodes odd.
# Along each axis, a slot lies at the element's start (0), middle (1) or end (2).
_SLOT_X = np.array([0, 1, 2, 2, 2, 1, 0, 0])
_SLOT_Y = np.array([0, 0, 0, 1, 2, 2, 2, 1])
_SMALLEST_HALF = 4
"""The nodes inside a block of 8 x 8 pixels are eliminated together, which is fastest."""


@dataclass(frozen=True)
class Mesh:
    """Lengths are in pixels. Elements of one kind differ only in size and factor."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    periodic: bool
    corner: np.ndarray
    """(elements, 2)"""
    size: np.ndarray
    """(elements,)"""
    slots: np.ndarray
    """(elements, 8) node numbers, or -1 for an absent hanging node."""
    kind: np.ndarray
    """(elements,) indexes `kinds`."""
    factor: np.ndarray
    """(elements,) C11 of the element's material."""
    kinds: list[ScaledBoundaryElement]
    """Each is made for a square of size 1 and a factor of 1."""
    nodes: np.ndarray
    """(nodes, 2) in order of elimination."""
    front: np.ndarray
    """(nodes,) the dividing line of the tree on which each node lies."""


def build_mesh(
    material: np.ndarray, elastic: np.ndarray, spacing: tuple[float, ...], periodic: bool
) -> Mesh:
    """`material` (x, y) indexes `elastic` (materials, 3, 3), and is negative in voids."""
    shape = np.array(material.shape)
    corner, size = leaves(material, periodic)
    extent = np.minimum(size[:, None], shape - corner)
    middle = size[:, None] // 2
    has_middle = (middle > 0) & (middle < extent)

    lattice = shape if periodic else shape + 1
    stations = corner[..., None] + np.stack([0 * extent, middle * has_middle, extent], axis=-1)
    stations[stations == lattice[:, None]] = 0
    places = stations[:, 0, _SLOT_X] * lattice[1] + stations[:, 1, _SLOT_Y]
    is_node = np.zeros(lattice.prod(), dtype=bool)
    is_node[places[:, ::2]] = True
    nodes, front = _dissect(*np.divmod(np.flatnonzero(is_node), lattice[1]), shape, periodic)
    number = np.full(lattice.prod(), -1, dtype=np.int32)
    number[nodes @ (lattice[1], 1)] = np.arange(len(nodes))
    slots = np.ascontiguousarray(number[places])
    slots[:, 1::2][~has_middle[:, [0, 1, 0, 1]]] = -1

    # Materials that differ by a factor, as in a random field of moduli, share their elements.
    own = material[*corner.T]
    relative = elastic.reshape(-1, 9) / elastic[:, :1, 0]
    _, examples, family = np.unique(
        relative.round(12), axis=0, return_index=True, return_inverse=True
    )
    pattern = (slots[:, 1::2] >= 0) @ (1 << np.arange(4))
    largest = int(size.max())
    traits = (*(extent * (largest // size)[:, None]).T, pattern, examples[family[own]])
    key = np.ravel_multi_index(traits, (largest + 1, largest + 1, 16, len(elastic)))
    _, first, kind = np.unique(key, return_index=True, return_inverse=True)
    dx, dy = spacing
    kinds = [
        hybrid_element(
            dx * width / largest, dy * height / largest, dx / 2, dy / 2, bits, tuple(relative[m])
        )
        for width, height, bits, m in zip(*(trait[first].tolist() for trait in traits), strict=True)
    ]
    elements = (corner, size, slots, kind, elastic[own, 0, 0], kinds)
    return Mesh(material.shape, spacing, periodic, *elements, nodes, front)


def _dissect(
    x: np.ndarray, y: np.ndarray, shape: np.ndarray, periodic: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Order the nodes by nested dissection: a dividing line follows the two halves it divides.

    The line at a coordinate divides blocks whose size is that coordinate's lowest set bit.
    """
    halves = []
    for coordinate, length in zip((x, y), shape.tolist(), strict=True):
        seam = 1 << length.bit_length() if periodic else 1
        halves.append(np.where(coordinate % length == 0, seam, coordinate & -coordinate))
    half = np.maximum(np.maximum(*halves), _SMALLEST_HALF)
    is_vertical = (halves[0] == half) & (half > _SMALLEST_HALF)
    width = np.where(is_vertical | (half == _SMALLEST_HALF), 2 * half, half)
    last = (x | (width - 1)), (y | (2 * half - 1))
    # Sorting by a block's last pixel puts it after the blocks inside it, and close behind them.
    key = (last[0] * (last[1].max() + 1) + last[1]) * 64
    key += 2 * np.log2(half).astype(int) + is_vertical
    order = np.argsort(key, kind="stable")
    front = np.cumsum(np.diff(key[order], prepend=key[order[0]]) != 0)
    return np.column_stack([x[order], y[order]]), front
