"""The periodic cell as a DOLFINx tutorial would solve it: UFL, dolfinx_mpc, Newton and MUMPS.

It shares no code with rvefactory, so it checks our answers and is the baseline for our speed.
B-bar enters as a pressure that is constant in each voxel, K (mean J - 1).
"""

import time

import basix.ufl
import dolfinx_mpc
import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI
from petsc4py import PETSc
from scipy.linalg import expm

ROWS, COLUMNS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]
IDENTITY = ufl.Identity(3)


class TextbookCell:
    """Finite-strain neo-Hookean, or small-strain J2 if `j2` is (yield stress, hardening)."""

    def __init__(self, young, poisson, cache, j2=None):
        shape, self.j2 = young.shape, j2
        box = mesh.create_box(MPI.COMM_SELF, [(0, 0, 0), shape], shape, mesh.CellType.hexahedron)
        space = fem.functionspace(box, ("P", 1, (3,)))
        self._constrain(space, np.array(shape, float))
        voxels = fem.functionspace(box, ("DG", 0))
        modulus, self.pressure = fem.Function(voxels), fem.Function(voxels)
        modulus.x.array[:] = young[tuple(voxels.tabulate_dof_coordinates().astype(int).T)]
        shear, bulk = modulus / (2 + 2 * poisson), modulus / (3 - 6 * poisson)

        self.u, self.mean = fem.Function(space), fem.Constant(box, np.zeros((3, 3)))
        self.correction = fem.Function(self.periodic.function_space)
        v, w = ufl.TestFunction(space), ufl.TrialFunction(space)
        dx, centre = (ufl.dx(box, metadata={"quadrature_degree": degree}) for degree in (2, 1))
        gradient = self.mean + ufl.grad(self.u)
        options = {"jit_options": {"cache_dir": cache}}
        if j2:
            volume, stress, updates = 1 + ufl.tr(gradient), *self._j2(box, ufl.sym(gradient), shear)
            piola = kirchhoff = stress + self.pressure * IDENTITY
            points = basix.make_quadrature(basix.CellType.hexahedron, 2)[0]
            self.updates = [
                (field, fem.Expression(new, points, **options)) for field, new in updates
            ]
        else:
            deformation = ufl.variable(IDENTITY + gradient)
            volume, self.updates = ufl.det(deformation), []
            invariant = volume ** (-2 / 3) * ufl.inner(deformation, deformation)
            piola = ufl.diff(shear / 2 * invariant + self.pressure * volume, deformation)
            kirchhoff = piola * deformation.T

        residual = ufl.inner(piola, ufl.grad(v)) * dx
        swelling = [ufl.derivative(volume, self.u, test) for test in (w, v)]
        tangent = ufl.derivative(residual, self.u, w) + bulk * swelling[0] * swelling[1] * centre
        self.residual, self.tangent = fem.form([residual, tangent], **options)
        self.pressure_form = fem.form(
            bulk * (volume - 1) * ufl.TestFunction(voxels) * dx, **options
        )
        tensors = fem.functionspace(box, ("DG", 0, (3, 3)))
        self.stress_form = fem.form(ufl.inner(kirchhoff, ufl.TestFunction(tensors)) * dx, **options)
        self.force_scale = young.mean()

    def _constrain(self, space, lengths):
        def on_lattice(x):
            return np.all(np.isclose(x.T, 0) | np.isclose(x.T, lengths), axis=1)

        corners = fem.locate_dofs_geometrical(space, on_lattice)
        self.supports = [fem.dirichletbc(np.zeros(3), corners, space)]
        self.periodic = dolfinx_mpc.MultiPointConstraint(space)
        self.periodic.create_periodic_constraint_geometrical(
            space,
            lambda x: np.isclose(x.T, lengths).any(axis=1),
            lambda x: np.where(np.isclose(x.T, lengths), 0, x.T).T,
            self.supports,
        )
        self.periodic.finalize()

    def _j2(self, box, strain, shear):
        plastic, p = (
            fem.Function(
                fem.functionspace(box, basix.ufl.quadrature_element("hexahedron", shape, degree=2))
            )
            for shape in ((3, 3), ())
        )
        yield_stress, hardening = self.j2
        trial = 2 * shear * (ufl.dev(strain) - plastic)
        size = ufl.sqrt(1.5 * ufl.inner(trial, trial) + 1e-30)
        dp = ufl.max_value(size - yield_stress - hardening * p, 0) / (3 * shear + hardening)
        flow = 1.5 * dp * trial / size
        return trial - 2 * shear * flow, [(plastic, plastic + flow), (p, p + dp)]

    def simulate(self, strains, tolerance=1e-10):
        """Mean Cauchy stresses (n, 6) for tensor strains (n, 6). Sets `seconds`."""
        start = time.process_time()
        solver = PETSc.KSP().create(MPI.COMM_SELF)
        solver.setType("preonly")
        solver.pc.setType("cholesky")
        solver.pc.setFactorSolverType("mumps")
        matrix = dolfinx_mpc.assemble_matrix(self.tangent, self.periodic, self.supports)
        solver.setOperators(matrix)
        stresses = []
        for row in strains:
            strain = np.zeros((3, 3))
            strain[ROWS, COLUMNS] = strain[COLUMNS, ROWS] = row
            self.mean.value = strain if self.j2 else expm(strain) - np.eye(3)
            self._newton(solver, matrix, tolerance)
            stress = fem.assemble_vector(self.stress_form).array.reshape(-1, 3, 3).mean(axis=0)
            stresses.append(stress[ROWS, COLUMNS] / (1 if self.j2 else np.exp(strain.trace())))
            cells = np.arange(self.pressure.x.array.size, dtype=np.int32)
            values = [new.eval(self.u.function_space.mesh, cells) for _, new in self.updates]
            for (field, _), value in zip(self.updates, values, strict=True):
                field.x.array[:] = value.ravel()
        self.seconds = time.process_time() - start
        return np.array(stresses)

    def _newton(self, solver, matrix, tolerance):
        for _ in range(30):
            self.pressure.x.array[:] = fem.assemble_vector(self.pressure_form).array
            residual = dolfinx_mpc.assemble_vector(self.residual, self.periodic)
            self.supports[0].set(residual.array)
            if residual.norm(PETSc.NormType.INFINITY) < tolerance * self.force_scale:
                return
            dolfinx_mpc.assemble_matrix(self.tangent, self.periodic, self.supports, A=matrix)
            solver.solve(residual, self.correction.x.petsc_vec)
            self.periodic.backsubstitution(self.correction)
            self.u.x.array[:] -= self.correction.x.array
        raise RuntimeError("Newton's method did not converge")
