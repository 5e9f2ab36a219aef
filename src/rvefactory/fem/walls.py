"""The walls of a cell's pores."""

from itertools import product

import numpy as np

from rvefactory.cell import Cell


def pore_walls(cell: Cell) -> np.ndarray:
    """(walls, d, d): the corners of triangles, or in 2-D the ends of edges."""
    faces = _voxel_faces(cell)
    if faces.shape[1] == 4:
        return np.concatenate([faces[:, [0, 1, 3]], faces[:, [0, 2, 3]]])
    return faces


def _voxel_faces(cell: Cell) -> np.ndarray:
    """Those between solid and anything else. Corners 0 and 3 of a square lie opposite."""
    solid, d = cell.material_index >= 0, cell.dimension
    faces = []
    for axis in range(d):
        wall = solid != np.roll(solid, 1, axis)
        if not cell.periodic:
            np.moveaxis(wall, axis, 0)[0] = False
        corners = [corner for corner in product((0, 1), repeat=d) if not corner[axis]]
        faces.append(np.argwhere(wall)[:, None] + corners)
    return np.concatenate(faces) * cell.spacing
