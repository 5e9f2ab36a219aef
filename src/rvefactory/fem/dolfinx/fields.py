"""A solved mesh's fields, written by DOLFINx as XDMF."""

from pathlib import Path
from typing import TYPE_CHECKING

import basix
import numpy as np
from dolfinx import fem, io, la

from rvefactory.fem.discretisation import Snapshot
from rvefactory.fem.dolfinx.domain import Domain
from rvefactory.fem.dolfinx.forms import quadrature_degree
from rvefactory.tensors.components import AXES, NAMES

if TYPE_CHECKING:
    from rvefactory.fem.dolfinx.space import DolfinxSpace


def write(file: Path, space: "DolfinxSpace", snapshots: list[Snapshot]) -> None:
    """One time step for each snapshot."""
    domain, points = space.domain, space.domain.mesh.geometry.x
    scaled = points.copy()
    with io.XDMFFile(space.ranks.comm, file, "w") as output:
        points *= space.unit
        try:
            output.write_mesh(domain.mesh)
        finally:
            points[:] = scaled
        for time, snapshot in enumerate(snapshots):
            output.write_function(_displacement(space, snapshot), time)
            means = np.empty((len(domain.cells), 6))
            for cells, stresses in zip(space.cells_of_materials(), snapshot.stresses, strict=True):
                means[cells] = stresses
            at_points = _at_points(space, snapshot, means)
            output.write_function(
                _on_cells(domain, "label", space.solid.labels[domain.cells]), time
            )
            for index, name in enumerate(NAMES):
                output.write_function(_on_cells(domain, f"sig_{name}", means[:, index]), time)
                nodal = _on_nodes(domain, f"nodal_sig_{name}", at_points[..., index])
                output.write_function(nodal, time)


def _displacement(space: "DolfinxSpace", snapshot: Snapshot) -> fem.Function:
    domain, d = space.domain, space.cell.dimension
    function = fem.Function(domain.constraint.function_space, name="displacement")
    function.x.array[: space.size] = snapshot.fluctuation[: space.size] * space.unit
    function.x.scatter_forward()
    domain.constraint.backsubstitution(function)
    affine = space.solid.points[domain.nodes] @ snapshot.gradient[:d, :d].T
    function.x.array[: affine.size] += affine.ravel()
    return function


def _at_points(space: "DolfinxSpace", snapshot: Snapshot, means: np.ndarray) -> np.ndarray:
    """(cells, points, 6) Cauchy stress. Components out of a 2-D cell's plane keep their mean."""
    d, gradient = space.cell.dimension, space.gradient

    def tensors(vector: np.ndarray) -> np.ndarray:
        return vector[space.size :].reshape(-1, d)[gradient.rows].mT

    stress = tensors(snapshot.forces) / gradient.weights[..., None, None]
    if snapshot.finite:
        deformation = np.eye(d) + snapshot.gradient[:d, :d] + tensors(snapshot.fluctuation)
        stress = stress @ deformation.mT / np.linalg.det(deformation)[..., None, None]
    values = np.repeat(means[:, None], stress.shape[1], axis=1)
    for index, (i, j) in enumerate(AXES):
        if j < d:
            values[..., index] = stress[..., i, j]
    return values


def _on_cells(domain: Domain, name: str, values: np.ndarray) -> fem.Function:
    function = fem.Function(fem.functionspace(domain.mesh, ("DG", 0)), name=name)
    function.x.array[function.function_space.dofmap.list[:, 0]] = values
    return function


def _on_nodes(domain: Domain, name: str, values: np.ndarray) -> fem.Function:
    """The polynomial through each element's (points,) values, averaged where elements meet."""
    order, cell = domain.kind.order, domain.mesh.basix_cell()
    polynomials = domain.lagrange(order - domain.kind.simplex, discontinuous=True)
    points = basix.make_quadrature(cell, quadrature_degree(domain))[0]
    nodes = domain.lagrange(order).basix_element.points
    at_points, at_nodes = (polynomials.tabulate(0, each)[0] for each in (points, nodes))
    space = fem.functionspace(domain.mesh, domain.lagrange(order))
    total, count = fem.Function(space, name=name), fem.Function(space)
    np.add.at(total.x.array, space.dofmap.list, values @ (at_nodes @ np.linalg.inv(at_points)).T)
    np.add.at(count.x.array, space.dofmap.list, 1)
    for function in (total, count):
        function.x.scatter_reverse(la.InsertMode.add)
        function.x.scatter_forward()
    total.x.array[:] /= count.x.array
    return total
