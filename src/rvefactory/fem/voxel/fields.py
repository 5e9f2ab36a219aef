"""A solved cell's fields, written through DOLFINx as XDMF."""

from pathlib import Path

import numpy as np
from dolfinx import fem, io, mesh
from mpi4py import MPI

from rvefactory.cell import Cell
from rvefactory.fem.discretisation import Snapshot
from rvefactory.fem.voxel.grid import Grid
from rvefactory.tensors.components import NAMES


def write(file: Path, cell: Cell, grid: Grid, snapshots: list[Snapshot], comm: MPI.Comm) -> None:
    """One time step for each snapshot."""
    steps = [_fields(cell, grid, snapshot) for snapshot in snapshots]
    if comm.rank == 0:
        _write(file, cell, steps)


def _fields(cell: Cell, grid: Grid, snapshot: Snapshot) -> dict:
    """Arrays indexed [x, y, z, component] on the whole cell."""
    dimension, gather = cell.dimension, grid.ranks.gather
    nodal = gather(snapshot.fluctuation[: grid.size]).reshape(*grid.node_shape, dimension)
    nodal = np.pad(nodal, [(0, int(grid.periodic))] * dimension + [(0, 0)], mode="wrap")
    position = np.moveaxis(np.indices(nodal.shape[:-1]), 0, -1) * cell.spacing
    affine = position @ snapshot.gradient[:dimension, :dimension].T
    stress = np.zeros((*grid.shape, 6))
    for material, own in zip(cell.materials, snapshot.stresses, strict=True):
        stress.reshape(-1, 6)[material.elements] = gather(own)
    return {
        "displacement": nodal * min(cell.spacing) + affine,
        "label": cell.labels[..., None],
        "solid": cell.material_index[..., None] >= 0,
        **{f"sig_{name}": stress[..., index, None] for index, name in enumerate(NAMES)},
    }


def _write(file: Path, cell: Cell, steps: list[dict]) -> None:
    shape, dimension = cell.labels.shape, cell.labels.ndim
    corners = [np.zeros(dimension), np.multiply(shape, cell.spacing)]
    if dimension == 3:
        box = mesh.create_box(MPI.COMM_SELF, corners, shape, mesh.CellType.hexahedron)
    else:
        box = mesh.create_rectangle(MPI.COMM_SELF, corners, shape, mesh.CellType.quadrilateral)
    nodes, voxels = (
        fem.functionspace(box, ("P", 1, (dimension,))),
        fem.functionspace(box, ("DG", 0)),
    )
    # A node lies at a whole multiple of the spacing, and a voxel's centre half-way.
    on_nodes, on_voxels = (
        tuple((space.tabulate_dof_coordinates()[:, :dimension] / cell.spacing + 0.25).astype(int).T)
        for space in (nodes, voxels)
    )
    with io.XDMFFile(MPI.COMM_SELF, file, "w") as output:
        output.write_mesh(box)
        for time, fields in enumerate(steps):
            for name, values in fields.items():
                space, places = (nodes, on_nodes) if name == "displacement" else (voxels, on_voxels)
                function = fem.Function(space, name=name)
                function.x.array[:] = values[places].ravel()
                output.write_function(function, time)
