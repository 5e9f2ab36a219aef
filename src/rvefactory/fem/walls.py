"""The walls of a cell's pores."""

from itertools import product

import numpy as np

from rvefactory.cell import Cell
from rvefactory.meshes import Mesh
from rvefactory.meshes.kinds import KINDS
from rvefactory.meshes.topology import on_faces


def pore_walls(cell: Cell) -> np.ndarray:
    """(walls, d, d): the corners of triangles, or in 2-D the ends of edges."""
    faces = (
        _mesh_faces(cell.mesh.select(cell.material_index >= 0)) if cell.mesh else _voxel_faces(cell)
    )
    if faces.shape[1] == 4:
        return np.concatenate([faces[:, [0, 1, 3]], faces[:, [0, 2, 3]]])
    return faces


def _mesh_faces(solid: Mesh) -> np.ndarray:
    """Those of one element alone, unless they lie on the cell's faces. Curves count as straight."""
    facets = solid.elements[:, KINDS[solid.kind].facets]
    facets = facets.reshape(-1, facets.shape[-1])
    _, first, counts = np.unique(np.sort(facets), axis=0, return_index=True, return_counts=True)
    facets = facets[first[counts == 1]]
    facets = facets[~np.hstack(on_faces(solid))[facets].all(axis=1).any(axis=1)]
    return solid.points[facets[:, [0, 1, 3, 2]] if facets.shape[1] == 4 else facets]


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
