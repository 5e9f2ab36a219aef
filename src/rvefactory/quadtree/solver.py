"""The effective stiffness and the stress field of a linear 2-D cell."""

import numpy as np
from numpy.typing import ArrayLike

from rvefactory.cell import Cell
from rvefactory.errors import InputError
from rvefactory.quadtree.condense import condense
from rvefactory.quadtree.mesh import Mesh, build_mesh
from rvefactory.quadtree.tree import VOID
from rvefactory.results import Stiffness, without_noise


def stiffness(cell: Cell) -> Stiffness:
    mesh = mesh_of(cell)
    matrix = np.zeros((3, 3))
    if mesh is not None:
        matrix = _solve(mesh, with_displacement=False)[0]
        matrix /= cell.labels.size * np.prod(cell.spacing)
        matrix = without_noise(matrix, mesh.factor.min())
    return Stiffness(matrix, cell.porosity, cell.islands, cell.plane)


def stress_field(cell: Cell, strain: ArrayLike) -> np.ndarray:
    """(x, y, 3) stress at the pixels' centres under a mean strain (xx, yy, engineering xy)."""
    strain = np.asarray(strain, dtype=float)
    if strain.shape != (3,) or not np.isfinite(strain).all():
        raise InputError("the mean strain is three finite numbers: xx, yy and engineering xy")
    mesh = mesh_of(cell)
    return np.zeros((*cell.labels.shape, 3)) if mesh is None else _stress(mesh, strain)


def illustrate(
    labels: np.ndarray, phases: np.ndarray, spacing: tuple[float, ...], periodic: bool
) -> dict[str, np.ndarray] | None:
    """For the report: the squares of a stored image, and its stress under a unit strain xx."""
    solid = phases.any(axis=(1, 2))
    if not solid[labels].any():
        return None
    material = np.where(solid, np.cumsum(solid) - 1, VOID)[labels]
    mesh = build_mesh(material, phases[solid], spacing, periodic)
    return {"corner": mesh.corner, "size": mesh.size, "stress": _stress(mesh, np.eye(3)[0])}


def mesh_of(cell: Cell) -> Mesh | None:
    """None where no solid carries load."""
    if cell.labels.ndim != 2:
        raise InputError("the quadtree solves 2-D cells only; use `solver: voxel` in 3-D")
    if not cell.materials:
        return None
    matrices = [matrix.reshape(-1, 3, 3) for matrix in cell.elastic_matrices()]
    elastic = np.concatenate(matrices)
    material = np.full(cell.labels.size, VOID, np.min_scalar_type(-len(elastic)))
    start = 0
    for own, matrix in zip(cell.materials, matrices, strict=True):
        material[own.elements] = start + np.arange(len(matrix))
        start += len(matrix)
    return build_mesh(material.reshape(cell.labels.shape), elastic, cell.spacing, cell.periodic)


def _solve(mesh: Mesh, with_displacement: bool) -> tuple[np.ndarray, np.ndarray]:
    """The energy matrix of the three mean strains, and the fluctuation under each."""
    matrices = np.array([element.stiffness for element in mesh.kinds])

    def supported(fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        elements = (mesh.slots, mesh.kind, mesh.size, mesh.factor, matrices)
        return condense(*elements, mesh.front, fixed.ravel(), with_displacement)

    if mesh.periodic:
        return supported(np.zeros(mesh.nodes.shape, dtype=bool))
    on_wall = mesh.nodes % mesh.shape == 0
    energy, fluctuation = supported(on_wall)  # rollers, for the normal strains
    shear_energy, shear_fluctuation = supported(on_wall[:, ::-1])  # walls grip along themselves
    energy[2] = energy[:, 2] = 0, 0, shear_energy[2, 2]
    fluctuation[:, 2] = shear_fluctuation[:, 2]
    return energy, fluctuation


def _stress(mesh: Mesh, strain: np.ndarray) -> np.ndarray:
    field = np.zeros((*mesh.shape, 3))
    fluctuation = (_solve(mesh, with_displacement=True)[1] @ strain).reshape(-1, 2)
    unknowns = np.empty((len(mesh.size), 19))
    unknowns[:, :16] = fluctuation[mesh.slots].reshape(-1, 16) / mesh.size[:, None]
    unknowns[:, 16:] = strain
    unknowns *= mesh.factor[:, None]

    order = np.lexsort((mesh.size, mesh.kind))
    changes = np.diff(mesh.size[order]) | np.diff(mesh.kind[order])
    for alike in np.split(order, np.flatnonzero(changes) + 1):
        element, size = mesh.kinds[mesh.kind[alike[0]]], mesh.size[alike[0]]
        extent = np.minimum(size, mesh.shape - mesh.corner[alike[0]])
        pixels = np.indices(extent).reshape(2, -1).T
        stress = element.stress((pixels + 0.5) / size * mesh.spacing) @ unknowns[alike].T
        field[*(mesh.corner[alike, None] + pixels).T] = stress.transpose(0, 2, 1)
    return field
