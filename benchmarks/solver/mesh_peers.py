"""The periodic stiffness of a mesh of tetrahedra in SfePy or fedoo.

`mesh_peers.py NAME MESH.npz` runs in their environment, and prints the matrix and the CPU seconds.
The phases 0 and 1 have the Young's moduli 1 and 10, and Poisson's ratio 0.3.
"""

import json
import sys
import time

import numpy as np


def elastic(labels: np.ndarray) -> np.ndarray:
    lame, shear = 0.3 / (1.3 * 0.4), 1 / 2.6
    unit = np.diag([2.0, 2, 2, 1, 1, 1]) * shear
    unit[:3, :3] += lame
    return np.where(labels, 10.0, 1.0)[:, None, None] * unit


def fedoo(points: np.ndarray, elements: np.ndarray, labels: np.ndarray) -> tuple:
    """Its own homogenisation, with one factorisation by PARDISO."""
    import fedoo as fd

    start = time.process_time()
    fd.ModelingSpace("3D")
    mesh = fd.Mesh(points, elements, "tet4" if elements.shape[1] == 4 else "tet10r")  # four points
    law = fd.constitutivelaw.ElasticIsotrop(np.tile(np.where(labels, 10.0, 1.0), 4), 0.3)
    assembly = fd.Assembly.create(fd.weakform.StressEquilibrium(law), mesh)
    return fd.homogen.get_homogenized_stiffness(assembly), time.process_time() - start


def sfepy(points: np.ndarray, elements: np.ndarray, labels: np.ndarray, solver: str) -> tuple:
    """Its assembly and periodic conditions, with one set-up of the solver for all six loads."""
    import petsc4py.PETSc  # noqa: F401  (its Cython types clash with SfePy's if it comes second)
    from sfepy.base.base import output
    from sfepy.discrete import (
        Equation,
        Equations,
        FieldVariable,
        Function,
        Integral,
        Material,
        Problem,
    )
    from sfepy.discrete.conditions import Conditions, EssentialBC, PeriodicBC
    from sfepy.discrete.fem import FEDomain, Field, Mesh, periodic
    from sfepy.solvers.ls import PETScKrylovSolver, PyPardisoSolver
    from sfepy.terms import Term

    output.set_output(quiet=True)
    start, order, size = time.process_time(), 1 + (elements.shape[1] > 4), points.max(axis=0)
    corners, cells = np.unique(elements[:, :4], return_inverse=True)  # its geometry is straight
    mesh = Mesh.from_data("cell", points[corners], None, [cells], [labels], ["3_4"])
    domain = FEDomain("cell", mesh)
    whole = domain.create_region("whole", "all")
    field = Field.from_args("w", np.float64, "vector", whole, approx_order=order)
    w = FieldVariable("w", "unknown", field)
    v = FieldVariable("v", "test", field, primary_var_name="w")
    moduli = elastic(labels)

    def at_points(ts, coors, mode=None, **_):
        return {"D": moduli.repeat(len(coors) // len(labels), axis=0)} if mode == "qp" else None

    solid = Material("solid", function=Function("moduli", at_points))
    integral = Integral("i", order=max(1, 2 * order - 2))
    term = Term.new("dw_lin_elastic(solid.D, v, w)", integral, whole, solid=solid, v=v, w=w)
    problem = Problem("cell", equations=Equations([Equation("balance", term)]))
    pairs = []
    for axis, name in enumerate("xyz"):
        ends = f"{name} < 1e-6", f"{name} > {size[axis] - 1e-6}"
        faces = [domain.create_region(end, f"vertices in ({end})", "facet") for end in ends]
        match = getattr(periodic, f"match_{name}_plane")
        pairs.append(PeriodicBC(name, faces, {"w.all": "w.all"}, match=Function(name, match)))
    centre = np.linalg.norm(points[corners] - size / 2, axis=1).argmin()
    pin = EssentialBC(
        "pin", domain.create_region("pin", f"vertex {centre}", "vertex"), {"w.all": 0.0}
    )
    problem.time_update(ebcs=Conditions([pin]), epbcs=Conditions(pairs))
    problem.update_materials()
    variables = problem.get_initial_state()
    matrix = problem.equations.evaluate(mode="weak", dw_mode="matrix", asm_obj=problem.mtx_a)

    loads = []
    for i, j in ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)):
        strain = np.zeros((3, 3))
        strain[i, j] = strain[j, i] = 1 if i == j else 0.5
        variables.set_state((field.get_coor() @ strain).ravel())
        load = problem.equations.create_reduced_vec()
        loads.append(problem.equations.evaluate(mode="weak", dw_mode="vector", asm_obj=load))
    if solver == "pardiso":
        solve = PyPardisoSolver({"use_presolve": True}, mtx=matrix)
        solve.presolve(matrix)
    else:
        options = {"method": "cg", "precond": "gamg", "eps_r": 1e-3, "i_max": 1000, "block_size": 3}
        solve = PETScKrylovSolver(options, mtx=matrix)
    solutions = [solve(load) for load in loads]
    mean = np.tensordot(domain.cmesh.get_volumes(3), moduli, 1)
    return (
        mean - np.array(loads) @ np.transpose(solutions)
    ) / size.prod(), time.process_time() - start


if __name__ == "__main__":
    name, *options = sys.argv[1].split("-")
    stiffness, seconds = {"fedoo": fedoo, "sfepy": sfepy}[name](
        *np.load(sys.argv[2]).values(), *options
    )
    print(json.dumps([np.asarray(stiffness).tolist(), seconds]))
