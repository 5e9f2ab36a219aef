"""A plate with a hole, pulled into plasticity and unloaded, with a surrogate as its material.

    python plate.py results/composite/models/plastic
    mpiexec -n 2 python plate.py results/composite/models/plastic --cells 32

A quarter of the plate is meshed with quadratic triangles, in plane strain and at small strain.
It prints the load-displacement curve as CSV, and writes plate.xdmf for ParaView.
"""

import argparse
import sys
from pathlib import Path

import basix
import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, io, la, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

from rvefactory import surrogates

WIDTH, HOLE = 1.0, 0.4
"""Half of the plate's edge, and the radius of the hole."""
PLANE = [0, 1, 3]
"""xx, yy and xy among the surrogate's six components."""
TENSOR = np.array([1, 1, 0.5])
"""From engineering shear, which the weak form uses, to the surrogate's tensor shear."""
DEGREE = 2
TOLERANCE, ITERATIONS = 1e-5, 25


def quarter_plate(comm, cells):
    """A rectangle of (distance from the hole, angle), bent around the hole."""
    domain = mesh.create_unit_square(comm, cells, cells, ghost_mode=mesh.GhostMode.none)
    outward, angle = domain.geometry.x[:, 0] ** 1.5, domain.geometry.x[:, 1] * np.pi / 2
    ray = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    radius = HOLE + outward * (WIDTH / ray.max(axis=1) - HOLE)
    domain.geometry.x[:, :2] = radius[:, None] * ray
    return domain


def strain_of(u):
    return ufl.as_vector([u[0].dx(0), u[1].dx(1), u[0].dx(1) + u[1].dx(0)])


class Plate:
    """The material is `update(increment, time step, state, PLANE) -> (stress, tangent, state)`."""

    def __init__(self, comm, cells, update, state_size):
        self.domain = domain = quarter_plate(comm, cells)
        self.update = update
        space = fem.functionspace(domain, ("Lagrange", 2, (2,)))
        self.u = fem.Function(space, name="displacement")
        self.stress_in_plane, self.tangent = (
            fem.Function(
                fem.functionspace(
                    domain, basix.ufl.quadrature_element("triangle", shape, degree=DEGREE)
                )
            )
            for shape in ((3,), (3, 3))
        )
        points, _ = basix.make_quadrature(basix.CellType.triangle, DEGREE)
        self.strain_at_points = fem.Expression(strain_of(self.u), points)
        self.cells = np.arange(domain.topology.index_map(2).size_local, dtype=np.int32)
        self.strain = np.zeros((len(self.cells) * len(points), 6))
        self.state = np.zeros((len(self.strain), state_size))

        def edge(axis, position):
            facets = mesh.locate_entities_boundary(
                domain, 1, lambda x: np.isclose(x[axis], position)
            )
            return fem.locate_dofs_topological(space.sub(axis), 1, facets)

        self.pull = fem.Constant(domain, 0.0)
        self.top, self.supports = edge(1, WIDTH), (edge(0, 0), edge(1, 0))
        bcs = [fem.dirichletbc(0.0, dofs, space.sub(i)) for i, dofs in enumerate(self.supports)]
        bcs.append(fem.dirichletbc(self.pull, self.top, space.sub(1)))

        virtual, trial = strain_of(ufl.TestFunction(space)), strain_of(ufl.TrialFunction(space))
        dx = ufl.dx(metadata={"quadrature_degree": DEGREE})
        internal = ufl.dot(self.stress_in_plane, virtual) * dx
        self.internal = fem.form(internal)
        self.newton = LinearProblem(
            ufl.dot(self.tangent * trial, virtual) * dx,
            -internal,
            bcs=bcs,
            petsc_options_prefix="plate",
            petsc_options={
                "ksp_type": "preonly",
                "pc_type": "lu",
                "pc_factor_mat_solver_type": "mumps" if comm.size > 1 else "petsc",
            },
        )
        self.displacement, self.load_scale = 0.0, 0.0
        self.respond(0.0)

    def respond(self, time_step):
        """Ask the material about the current displacement, from the last converged state."""
        strain = np.zeros_like(self.strain)
        strain[:, PLANE] = (
            self.strain_at_points.eval(self.domain, self.cells).reshape(-1, 3) * TENSOR
        )
        answer = self.update(strain - self.strain, time_step, self.state, PLANE)
        self.stress, tangent, state = map(np.asarray, answer)
        self.stress_in_plane.x.array[:] = self.stress[:, PLANE].ravel()
        self.tangent.x.array[:] = (tangent * TENSOR).ravel()
        return strain, state

    def forces(self):
        """The load on the top edge, and the norm of the forces that are out of balance."""
        vector = fem.assemble_vector(self.internal)
        vector.scatter_reverse(la.InsertMode.add)
        forces = vector.array
        forces[2 * vector.index_map.size_local :] = 0  # the owners hold these
        load = forces[self.top].sum()
        forces[np.concatenate([self.top, *self.supports])] = 0
        load, squared = self.domain.comm.allreduce(np.array([load, forces @ forces]))
        return load, np.sqrt(squared)

    def move_to(self, displacement, time_step=1.0):
        """One increment by Newton's method: (load, iterations)."""
        self.pull.value = displacement - self.displacement
        for iteration in range(1, ITERATIONS + 1):
            self.u.x.array[:] += self.newton.solve().x.array
            self.pull.value = 0.0
            strain, state = self.respond(time_step)
            load, imbalance = self.forces()
            if imbalance <= TOLERANCE * max(self.load_scale, abs(load)):
                self.strain, self.state, self.displacement = strain, state, displacement
                self.load_scale = max(self.load_scale, abs(load))
                return load, iteration
        raise RuntimeError(f"No equilibrium at a displacement of {displacement:g}: add steps.")

    def fields(self):
        """Displacement at the corners, and each triangle's mean stress and strain."""
        corners = fem.functionspace(self.domain, ("Lagrange", 1, (2,)))
        displacement = fem.Function(corners, name="displacement")
        displacement.interpolate(self.u)
        yield displacement
        deviator = self.stress[:, :3] - self.stress[:, :3].mean(axis=1, keepdims=True)
        mises = np.sqrt(1.5 * (deviator**2).sum(axis=1) + 3 * (self.stress[:, 3:] ** 2).sum(axis=1))
        values = {"von_mises": mises}
        for index, name in zip(PLANE, ("xx", "yy", "xy"), strict=True):
            values |= {f"sig_{name}": self.stress[:, index], f"eps_{name}": self.strain[:, index]}
        constant = fem.functionspace(self.domain, ("DG", 0))
        for name, value in values.items():
            field = fem.Function(constant, name=name)
            field.x.array[:] = value.reshape(len(self.cells), -1).mean(axis=1)
            yield field


def history(peak, steps):
    """Up to the peak displacement, then back until the load is about gone."""
    return peak * np.concatenate(
        [np.linspace(0, 1, steps + 1)[1:], np.linspace(1, 0.3, steps // 2 + 1)[1:]]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="the folder of a trained path model")
    parser.add_argument("--cells", type=int, default=16, help="along each side; an even number")
    parser.add_argument("--peak", type=float, default=0.004, help="displacement of the top edge")
    parser.add_argument("--steps", type=int, default=10, help="up to the peak")
    parser.add_argument("--output", type=Path, default=Path("plate.xdmf"))
    options = parser.parse_args()
    if options.cells % 2:
        parser.error("--cells must be even, so that the mesh meets the plate's corner")

    model = surrogates.load(options.model)
    if not {*PLANE} <= {*model.facts.components} or model.facts.plane == "stress":
        sys.exit("The plate needs a model of plane strain or 3-D: train with `components: all`.")
    comm = MPI.COMM_WORLD
    plate = Plate(comm, options.cells, model.network.update, model.network.state_size)
    report = print if comm.rank == 0 else lambda *_, **__: None
    report("displacement,load,iterations,range_used")
    with io.XDMFFile(comm, options.output, "w") as file:
        file.write_mesh(plate.domain)
        for step, displacement in enumerate(history(options.peak, options.steps), 1):
            load, iterations = plate.move_to(displacement)
            shares = model.network.range_used(plate.state).numpy()
            used = comm.allreduce(shares.max(initial=0), MPI.MAX)
            report(f"{displacement:.6g},{load:.8g},{iterations},{used:.2f}", flush=True)
            for field in plate.fields():
                file.write_function(field, step)


if __name__ == "__main__":
    main()
