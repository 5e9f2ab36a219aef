"""Static condensation of the mesh onto the mean strain, from the smallest squares upwards.

This is a multifrontal Cholesky factorisation whose fronts are the tree's dividing lines. The three
mean strains are the last unknowns of every front, so the Schur complement that remains when all
nodes are gone is the effective stiffness. On these small meshes it is much faster than
assembling a sparse matrix for CHOLMOD, and it takes a singular matrix as it comes.

Fronts hold their upper triangle only.
"""

import numpy as np
from numba.extending import register_jitable

from rvefactory.compiling.cache import compiled

_PANEL, _STRIP = 32, 96
_FREE_MOTION = 1e-12
"""A pivot below this share of its unknown's own stiffness belongs to a motion without strain."""

_helper = register_jitable(fastmath={"contract"}, error_model="numpy")


@_helper
def _collect(nodes: np.ndarray, found: np.ndarray, total: int, place: np.ndarray) -> int:
    """Insert the nodes that have no place yet into the sorted list `found[:total]`."""
    for node in nodes:
        if node >= 0 and place[node] < 0:
            place[node] = 0
            position = total
            while position > 0 and found[position - 1] > node:
                found[position] = found[position - 1]
                position -= 1
            found[position] = node
            total += 1
    return total


@_helper
def _locate(nodes: np.ndarray, place: np.ndarray, total: int, rows: np.ndarray) -> None:
    """Write the front's row for each unknown of `nodes` (negative if absent) and mean strain."""
    for i, node in enumerate(nodes):
        rows[2 * i] = 2 * place[node] if node >= 0 else -2
        rows[2 * i + 1] = rows[2 * i] + 1
    for i in range(3):
        rows[2 * len(nodes) + i] = 2 * total + i


@_helper
def _add_element(
    front: np.ndarray, rows: np.ndarray, matrix: np.ndarray, size: float, factor: float
) -> None:
    """A square's stiffness is independent of its size; a mean strain moves its nodes with it."""
    for i in range(19):
        if rows[i] >= 0:
            weight = factor * size if i >= 16 else factor
            for j in range(19):
                if rows[j] >= rows[i]:
                    front[rows[i], rows[j]] += (weight * size if j >= 16 else weight) * matrix[i, j]


@_helper
def _add_remainder(front: np.ndarray, rows: np.ndarray, child: np.ndarray, gone: int) -> None:
    for i in range(len(child) - gone):
        target, source, columns = front[rows[i]], child[gone + i, gone + i :], rows[i:]
        for j in range(len(source)):
            target[np.uint64(columns[j])] += source[j]


@_helper
def _eliminate(front: np.ndarray, floor: np.ndarray) -> None:
    """Turn the first rows into rows of the Cholesky factor, and the rest into what remains.

    A pivot at or below its floor leaves a row of zeros, which holds that unknown at zero.
    """
    for start in range(0, len(floor), _PANEL):
        stop = min(start + _PANEL, len(floor))
        for i in range(start, stop):
            row = front[i, i:]
            for k in range(start, i):
                above = front[k, i:]
                multiplier = above[0]
                for j in range(len(row)):
                    row[j] -= multiplier * above[j]
            scale = 1 / np.sqrt(row[0]) if row[0] > floor[i] else 0.0
            for j in range(len(row)):
                row[j] *= scale
        if stop < len(floor):
            _subtract(front, start, stop, len(floor))
    _subtract(front, 0, len(floor), len(front))


@_helper
def _subtract(front: np.ndarray, start: int, stop: int, last: int) -> None:
    """Take the factor's rows start:stop out of the rows stop:last, by matrix products."""
    columns = front[start:stop, stop:].T.copy()
    for first in range(0, last - stop, _STRIP):  # strips leave out most of the lower triangle
        product = columns[first : min(first + _STRIP, last - stop)] @ columns[first:].T
        for i in range(len(product)):
            row, change = front[stop + first + i, stop + first + i :], product[i, i:]
            for j in range(len(row)):
                row[j] -= change[j]


@_helper
def _substitute(
    factor: np.ndarray, nodes: np.ndarray, pivots: int, displacement: np.ndarray
) -> None:
    for i in range(pivots - 1, -1, -1):
        if factor[i, i] > 0:
            for load in range(3):
                force = factor[i, 2 * len(nodes) + load]
                for j in range(i + 1, 2 * len(nodes)):
                    force += factor[i, j] * displacement[2 * nodes[j // 2] + j % 2, load]
                displacement[2 * nodes[0] + i, load] = -force / factor[i, i]


@compiled("(i4[:,::1], i8[::1], i8[::1], f8[::1], f8[:,:,::1], i8[::1], b1[::1], b1)")
def condense(
    slots: np.ndarray,
    kind: np.ndarray,
    size: np.ndarray,
    factor: np.ndarray,
    matrices: np.ndarray,
    front_of: np.ndarray,
    fixed: np.ndarray,
    with_displacement: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The energy matrix (3, 3) of the mean strain, and the fluctuation (2 nodes, 3) it causes.

    `matrices` (kinds, 19, 19) couple an element's 8 `slots` and the mean strain, for size 1 and
    factor 1. Nodes are numbered in order of elimination, so `front_of` (nodes,) never falls.
    `fixed` (2 nodes,) unknowns are held at zero.
    """
    count, fronts = len(front_of), front_of[-1] + 1
    # Each element, and what remains of each front, waits in a list at the front of its first node.
    first_element, next_element = np.full(fronts, -1), np.empty(len(slots), np.int64)
    first_child, next_child = np.full(fronts, -1), np.empty(fronts, np.int64)
    floor = np.zeros(2 * count)
    for element in range(len(slots)):
        lowest = count
        for slot, node in enumerate(slots[element]):
            if node >= 0:
                lowest = min(lowest, node)
                own = factor[element] * matrices[kind[element], 2 * slot, 2 * slot]
                floor[2 * node] += _FREE_MOTION * own
                floor[2 * node + 1] += _FREE_MOTION * own
        next_element[element] = first_element[front_of[lowest]]
        first_element[front_of[lowest]] = element
    for unknown in range(2 * count):
        if fixed[unknown]:
            floor[unknown] = np.inf

    energy = np.zeros((3, 3))
    nothing = np.zeros((0, 0))
    dense, members = [nothing] * fronts, [np.zeros(0, np.int64)] * fronts
    pivots = np.zeros(fronts, np.int64)
    found, place = np.empty(count, np.int64), np.full(count, -1)
    rows = np.empty(2 * count + 19, np.int64)
    for index in range(fronts):
        total = 0
        element = first_element[index]
        while element >= 0:
            total = _collect(slots[element], found, total, place)
            element = next_element[element]
        child = first_child[index]
        while child >= 0:
            total = _collect(members[child][pivots[child] :], found, total, place)
            child = next_child[child]
        nodes = found[:total].copy()
        for position, node in enumerate(nodes):
            place[node] = position
            pivots[index] += front_of[node] == index

        front = np.zeros((2 * total + 3, 2 * total + 3))
        element = first_element[index]
        while element >= 0:
            _locate(slots[element], place, total, rows)
            _add_element(front, rows, matrices[kind[element]], size[element], factor[element])
            element = next_element[element]
        child = first_child[index]
        while child >= 0:
            _locate(members[child][pivots[child] :], place, total, rows)
            _add_remainder(front, rows, dense[child], 2 * pivots[child])
            dense[child] = (
                dense[child][: 2 * pivots[child]].copy() if with_displacement else nothing
            )
            child = next_child[child]
        for node in nodes:
            place[node] = -1

        _eliminate(front, floor[2 * nodes[0] : 2 * (nodes[0] + pivots[index])])
        dense[index], members[index] = front, nodes
        if pivots[index] < total:
            parent = front_of[nodes[pivots[index]]]
            next_child[index], first_child[parent] = first_child[parent], index
        else:
            for i in range(3):
                for j in range(3):
                    energy[i, j] += front[min(i, j) - 3, max(i, j) - 3]

    displacement = np.zeros((2 * count if with_displacement else 0, 3))
    if with_displacement:
        for index in range(fronts - 1, -1, -1):
            _substitute(dense[index], members[index], 2 * pivots[index], displacement)
    return energy, displacement
