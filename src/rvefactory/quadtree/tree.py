"""Cut an image into squares of one material each, as in Fig. 2 of the paper."""

import numpy as np

VOID = -1
ELEMENTS_ACROSS = 16
"""No square is so large that fewer than this many span the image's shorter edge."""
_GENTLE_FROM = 2
"""From this level up, squares grow half as fast as balance allows. They are few, and too stiff."""


def leaves(material: np.ndarray, periodic: bool) -> tuple[np.ndarray, np.ndarray]:
    """The lower left corners (n, 2) and the sizes (n,) of the squares that cover the solid.

    Sizes are powers of two, and the last row and column of squares may overhang the image.
    Squares that share an edge differ in size by at most a factor of two.
    """
    top = max(int(np.log2(min(material.shape) / ELEMENTS_ACROSS) + 0.5), 0)
    solid = [material != VOID]
    split = [np.zeros_like(solid[0])]
    # The paper splits mixed squares only. Splitting all that touch an interface also resolves
    # one that happens to follow the squares' edges.
    forces_split = _interface(material, periodic)
    for level in range(1, top + 1):
        solid.append(_parents(solid[-1]))
        split.append(_parents(forces_split) & solid[-1])
        forces_split = _with_neighbours(split[-1], periodic)
        if level >= _GENTLE_FROM:
            forces_split = _with_neighbours(forces_split, periodic)

    corners, sizes = [], []
    for level in range(top + 1):
        leaf = solid[level] & ~split[level]
        if level < top:
            parent_is_split = split[level + 1].repeat(2, axis=1).repeat(2, axis=0)
            leaf &= parent_is_split[: leaf.shape[0], : leaf.shape[1]]
        found = np.flatnonzero(leaf)
        corners.append(np.column_stack(np.divmod(found, leaf.shape[1])) << level)
        sizes.append(np.full(len(found), 1 << level))
    return np.concatenate(corners), np.concatenate(sizes)


def _parents(marked: np.ndarray) -> np.ndarray:
    """The 2 x 2 blocks that hold a mark. An odd last row or column stands alone."""
    rows = marked[::2].copy()
    rows[: len(marked) // 2] |= marked[1::2]
    blocks = rows[:, ::2].copy()
    blocks[:, : rows.shape[1] // 2] |= rows[:, 1::2]
    return blocks


def _with_neighbours(marked: np.ndarray, periodic: bool) -> np.ndarray:
    grown = marked.copy()
    for source, target in ((marked, grown), (marked.T, grown.T)):
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
        if periodic:
            target[[0, -1]] |= source[[-1, 0]]
    return grown


def _interface(material: np.ndarray, periodic: bool) -> np.ndarray:
    """The pixels that share an edge with another material."""
    marked = np.zeros(material.shape, dtype=bool)
    for source, target in ((material, marked), (material.T, marked.T)):
        changes = source[1:] != source[:-1]
        target[1:] |= changes
        target[:-1] |= changes
        if periodic:
            target[[0, -1]] |= source[0] != source[-1]
    return marked
