"""A solved cell's fields, written through DOLFINx as XDMF."""

from pathlib import Path

import numpy as np
from dolfinx import fem, io, mesh
from mpi4py import MPI

from rvefactory.cell import Cell
from rvefactory.fem.voxel.assembly import Assembly
from rvefactory.fem.voxel.elasticity import Elasticity
from rvefactory.laws.linear import unit_strain
from rvefactory.tensors.components import NAMES


def write_state(file: Path, cell: Cell, assembly: Assembly, comm: MPI.Comm) -> None:
    assembly.step.fill(0)
    assembly.gradient_step.fill(0)
    _write(file, cell, [_fields(cell, assembly, assembly.displacement, assembly.gradient)], comm)


def write_unit_strains(file: Path, elasticity: Elasticity, comm: MPI.Comm) -> None:
    """One time step for each strain component."""
    cell = elasticity.cell
    assembly, steps = Assembly(cell, elasticity.grid, "linear"), []
    for component, fluctuation in zip(cell.components, elasticity.solve()[1], strict=True):
        assembly.step[:], assembly.gradient_step[:] = fluctuation, unit_strain(component).rows
        steps.append(_fields(cell, assembly, fluctuation, assembly.gradient_step))
    _write(file, cell, steps, comm)


def _fields(cell: Cell, assembly: Assembly, fluctuation: np.ndarray, gradient: np.ndarray) -> dict:
    """Arrays indexed [x, y, z, component] on the whole cell."""
    grid, dimension = assembly.grid, cell.labels.ndim
    nodal = grid.gather(fluctuation).reshape(*grid.node_shape, dimension) * min(cell.spacing)
    nodal = np.pad(nodal, [(0, int(grid.periodic))] * dimension + [(0, 0)], mode="wrap")
    position = np.moveaxis(np.indices(nodal.shape[:-1]), 0, -1) * cell.spacing
    stress = grid.gather(assembly.voxel_stresses()).reshape(*grid.shape, 6)
    return {
        "displacement": nodal + position @ gradient[:dimension, :dimension].T,
        "label": cell.labels[..., None],
        "solid": cell.material_index[..., None] >= 0,
        **{f"sig_{name}": stress[..., index, None] for index, name in enumerate(NAMES)},
    }


def _write(file: Path, cell: Cell, steps: list[dict], comm: MPI.Comm) -> None:
    if comm.rank:
        return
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
