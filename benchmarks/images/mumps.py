"""The confined stiffness as a DOLFINx user would first write it: LinearProblem with MUMPS."""

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem, assemble_vector
from mpi4py import MPI

from rvefactory.cell import Cell

OPTIONS = {"ksp_type": "preonly", "pc_type": "cholesky", "pc_factor_mat_solver_type": "mumps"}


def solid_mesh(cell: Cell) -> mesh.Mesh:
    x, y = np.nonzero(cell.material_index >= 0)
    height = cell.labels.shape[1] + 1
    corners = (x * height + y)[:, None] + (0, height, 1, height + 1)
    used, cells = np.unique(corners, return_inverse=True)
    points = np.column_stack(np.divmod(used, height)).astype(float)
    element = basix.ufl.element("Lagrange", "quadrilateral", 1, shape=(2,))
    return mesh.create_mesh(MPI.COMM_SELF, cells.reshape(-1, 4), ufl.Mesh(element), points)


def mumps_stiffness(cell: Cell, loads: tuple = ((0, 1), (2,))) -> np.ndarray:
    """The loads of a group share one factorisation."""
    domain = solid_mesh(cell)
    space = fem.functionspace(domain, ("Lagrange", 1, (2,)))
    elastic = fem.Constant(domain, cell.elastic_matrices()[0])
    mean = fem.Constant(domain, np.zeros(3))

    def strain(u):
        return ufl.as_vector([u[0].dx(0), u[1].dx(1), u[0].dx(1) + u[1].dx(0)])

    def support(axis: int, component: int):
        edge = cell.labels.shape[axis]
        facets = mesh.locate_entities_boundary(domain, 1, lambda x: x[axis].round() % edge == 0)
        dofs = fem.locate_dofs_topological(space.sub(component), 1, facets)
        return fem.dirichletbc(0.0, dofs, space.sub(component))

    trial, test = ufl.TrialFunction(space), ufl.TestFunction(space)
    bilinear = ufl.dot(elastic * strain(trial), strain(test)) * ufl.dx
    linear = -ufl.dot(elastic * mean, strain(test)) * ufl.dx
    result = np.zeros((3, 3))
    for group in loads:
        supports = [support(axis, 1 - axis if group == (2,) else axis) for axis in range(2)]
        problem = LinearProblem(
            bilinear, linear, bcs=supports, petsc_options=OPTIONS, petsc_options_prefix="plain_"
        )
        stress = elastic * (mean + strain(problem.u))
        for load in group:
            mean.value = np.eye(3)[load]
            if load == group[0]:
                problem.solve()
            else:
                forces = assemble_vector(problem.L)
                for each in supports:
                    each.set(forces.array_w)
                problem.solver.solve(forces, problem.u.x.petsc_vec)
            for row in (2,) if load == 2 else (0, 1):
                result[row, load] = fem.assemble_scalar(fem.form(stress[row] * ufl.dx))
    return result / cell.labels.size
