"""The DOLFINx solver: against the voxel solver on voxels, and against others' answers on meshes."""

import h5py
import meshio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solver.cells import (
    AS_GIVEN,
    CORNERS,
    ELASTIC,
    FIELD,
    J2,
    PRONY,
    YOUNG,
    ball,
    error,
    hooke,
    path,
    speckle,
    two_phase,
    uniaxial,
)

from rvefactory import api, meshes
from rvefactory.errors import InputError
from rvefactory.fem import CellSolver
from rvefactory.fem.dolfinx.inverse import FACTORISED
from rvefactory.meshes.kinds import KINDS

SHORT = path(increments=2)
FLAT = path(np.array(CORNERS) * [1, 1, 0, 1, 0, 0], 2)
STIFF = ELASTIC | {"young": 10 * YOUNG}
RUBBER = ELASTIC | {"law": "neo_hookean"}
FIBRE = {"law": "orthotropic", "e1": 9e4, "e2": 8e3, "e3": 9e3, "nu12": 0.2, "nu13": 0.25}
FIBRE |= {"nu23": 0.3, "g12": 5e3, "g13": 4e3, "g23": 3e3, "orientation": [30, 40, 50]}
UNIT = ELASTIC | {"young": 1, "poisson": 0}
BOX, SHEET = speckle((5, 4, 6)), speckle((9, 8))
FINITE = {"kinematics": "finite"}

ON_VOXELS = {
    "a random field": (BOX, J2 | FIELD, ELASTIC, {}, SHORT),
    "finite strain and voids": (BOX, J2, "void", FINITE, SHORT),
    "full elements": (BOX, RUBBER, STIFF, FINITE | {"element": "full"}, SHORT),
    "time and anisotropy": (BOX, PRONY, FIBRE, {}, SHORT),
    "confined, with shear": (BOX, J2, "void", {"boundary": "confined"}, SHORT),
    "confined, with free sides": (BOX, J2, STIFF, {"boundary": "confined"}, uniaxial([0.03], 2)),
    "one voxel thick": (speckle((8, 1, 7)), J2, "void", {}, uniaxial([0.03], 2)),
    "plane strain": (SHEET, J2, "void", FINITE | {"plane": "strain"}, FLAT),
    "plane stress": (SHEET, ELASTIC, "void", {}, FLAT),
}


@pytest.mark.parametrize("case", ON_VOXELS)
def test_both_solvers_agree_on_voxels(case):
    *arguments, options, load = ON_VOXELS[case]
    voxel, dolfinx = (
        CellSolver(two_phase(*arguments, solver=name, tolerance=1e-8, **AS_GIVEN, **options))
        for name in ("voxel", "dolfinx")
    )
    assert error(dolfinx.stiffness().matrix, voxel.stiffness().matrix) < 1e-8
    found, expected = dolfinx.simulate(load), voxel.simulate(load)
    assert error(found.stress, expected.stress) < 1e-7
    assert found.dissipation == pytest.approx(expected.dissipation, rel=1e-6, abs=1e-12)


@pytest.mark.parametrize(("case", "allowed"), [("j2_small", 2e-5), ("j2_finite", 2e-3)])
def test_reference_histories(reference, case, allowed):
    expected = np.loadtxt(reference / case / "stresses.csv", delimiter=",", skiprows=1)
    settings = api.load_cell(reference / case / "cell.yaml").settings.model_dump()
    response = api.simulate(settings | {"solver": "dolfinx"}, reference / case / "strains.csv")
    assert error(response.stress[:, : expected.shape[1]], expected) < allowed


def test_a_users_law_runs_from_the_same_code(tmp_path):
    (tmp_path / "own.py").write_text(
        "from rvefactory.laws import *\n"
        "class Cubic(Isotropic):\n"
        "    def update(self, motion, state):\n"
        "        e = (motion.stretch - IDENTITY) / 2\n"
        "        return Update(self.elastic_stress(e) * (1 + 500 * inner(e, e)))\n"
    )
    law = ELASTIC | {"law": f"{tmp_path}/own.py:Cubic"}
    voxel, dolfinx = (
        api.simulate(two_phase(BOX, law, STIFF, solver=name, tolerance=1e-8), SHORT).stress
        for name in ("voxel", "dolfinx")
    )
    assert error(dolfinx, voxel) < 1e-7


def test_multigrid_gives_what_a_factor_gives(monkeypatch):
    cells = [two_phase(ball((10, 10, 10)), ELASTIC, "void", solver="dolfinx"), sphere(STIFF)]
    cells.append(sphere("void", boundary="confined"))
    exact = [api.stiffness(cell).matrix for cell in cells]
    monkeypatch.setitem(FACTORISED, 3, 0)
    for cell, expected in zip(cells, exact, strict=True):
        solver = CellSolver(cell)
        assert error(solver.stiffness().matrix, expected) < 1e-4
        assert not solver.stepper(sheared=False).space.factorised


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("periodic-rve-coarse", [43.0443, 43.0725, 14.3401, 11.6827]),
        ("periodic-rve", [43.3804, 43.3805, 15.0298, 11.5917]),
    ],
)
def test_ferrites_meshes(reference, name, expected):
    matrix = {"law": "elastic", "young": 7 * 44 / 17, "poisson": 10 / 34}  # lambda 10, mu 7
    cell = {
        "microstructure": {"file": reference / "ferrite" / f"{name}.msh"},
        "phases": {"matrix": matrix, "inclusions": matrix | {"young": 10 * matrix["young"]}},
    }
    entries = api.stiffness(cell | {"boundary": "periodic", "plane": "strain"}).entries()
    assert [round(entries[key], 4) for key in ("C11", "C22", "C12", "C66")] == expected


def plate(radius, edge=64, phase=UNIT, **options):
    source = {"generator": "circles", "shape": [edge] * 2, "count": 1, "radius": radius}
    cell = {"microstructure": source | {"periodic": True}, "phases": {0: phase, 1: "void"}}
    return api.load_cell(cell | {"mesh": {}, "kinematics": "small"} | options)


def sphere(inclusion, matrix=ELASTIC, **options):
    source = {"generator": "spheres", "shape": [16] * 3, "count": 1, "radius": 4}
    cell = {"microstructure": source, "phases": {0: matrix, 1: inclusion}, "mesh": {"size": 8}}
    return api.load_cell(cell | {"kinematics": "small"} | options)


@pytest.mark.parametrize(
    ("share", "young", "poisson", "shear"),
    [(0.3, 0.8244, 0.0502, 0.745), (0.5, 0.6168, 0.0814, 0.4177)],
)
def test_slots_perforated_plates(share, young, poisson, shear):
    """T. Slot, Stress Analysis of Thick Perforated Plates (1972), Table B.2."""
    cell = plate(32 * share)
    found = api.stiffness(cell).constants()
    assert [found["young_x"], 2 * found["shear_xy"]] == pytest.approx([young, shear], rel=1e-3)
    assert found["poisson_xy"] == pytest.approx(poisson, abs=2e-4)
    assert cell.porosity == pytest.approx(np.pi * share**2 / 4, rel=1e-4)
    assert cell.mesh.points.size < 5000


def test_the_fields_show_kirschs_stress_at_a_small_hole(tmp_path):
    solver = CellSolver(plate(4, edge=256))
    remote = solver.simulate(path([[1e-3, 0, 0, 0, 0, 0]], 1, [np.nan, 0, 0, 0, 0, 0])).stress[0, 0]
    solver.write_fields(tmp_path / "hole.xdmf")
    with h5py.File(tmp_path / "hole.h5") as file:
        fields = {name: group["0"][:] for name, group in file["Function"].items()}
        points = file["Mesh/mesh/geometry"][:]
    assert fields["nodal_sig_xx"].max() / remote == pytest.approx(3, rel=0.01)
    assert fields["nodal_sig_yy"].min() / remote == pytest.approx(-1, rel=0.02)
    assert np.ptp(points, axis=0) == pytest.approx([256, 256])
    left, right = (fields["displacement"][np.isclose(points[:, 0], x), 0] for x in (0, 256))
    assert right.mean() - left.mean() == pytest.approx(0.256)


def test_a_sphere_has_the_bulk_modulus_of_hashins_composite_sphere():
    share, k, g = 4 / 3 * np.pi / 64, YOUNG / 1.2, YOUNG / 2.6
    expected = k + share * 9 * k / (1 + (1 - share) * 9 * k / (k + 4 * g / 3))
    assert api.stiffness(sphere(STIFF)).matrix[:3, :3].mean() == pytest.approx(expected, rel=1e-3)


def test_quadratic_elements_do_not_lock_around_a_sphere():
    """Einstein's 1 + 2.5 f, with the next term of Batchelor and Green: 5.2 f^2."""
    cell = sphere(ELASTIC | {"young": 1e4}, ELASTIC | {"young": 3, "poisson": 0.4999})
    c, share = api.stiffness(cell).matrix, 4 / 3 * np.pi / 64
    mean = (c[0, 0] - c[0, 1] + 3 * c[3, 3]) / 5
    assert mean == pytest.approx(1 + 2.5 * share + 5.2 * share**2, rel=0.02)


def test_quadratic_elements_reach_the_limit_load_of_the_slip_line_field():
    """Spirals from holes of radius a meet at half the pitch b, under the stress 2 k ln(b / a)."""
    cell = plate(6, phase=J2 | {"hardening": 0}, plane="strain", **AS_GIVEN)
    stress = api.simulate(cell, path([[0.06, 0.06, 0, 0, 0, 0]], 12)).stress[:, 0]
    assert stress[-1] == pytest.approx(stress[-2], rel=2e-3)  # a locking mesh would go on rising
    assert stress[-1] == pytest.approx(2 * 50 / 3**0.5 * np.log(32 / 6), rel=0.01)


def saved(folder, labels, kind, jitter=0):
    """A mesh file of these voxels, with its inner nodes moved at random."""
    mesh = meshes.from_voxels(labels, (1.0,) * labels.ndim)
    if KINDS[kind].simplex:
        cuts = [[0, 1, 2], [0, 2, 3]]
        if labels.ndim == 3:
            cuts = [[0, a, b, 6] for a, b in [(1, 2), (2, 3), (3, 7), (7, 4), (4, 5), (5, 1)]]
        linear = "triangle" if labels.ndim == 2 else "tetra"
        elements = mesh.elements[:, cuts].reshape(-1, len(cuts[0]))
        mesh = meshes.Mesh(
            mesh.points, elements, linear, mesh.labels.repeat(len(cuts)), {}, mesh.size
        )
    inner = ((mesh.points > 0) & (mesh.points < mesh.size)).all(axis=1)
    moves = np.random.default_rng(0).uniform(-1, 1, mesh.points.shape) * jitter
    mesh.points[inner] += moves[inner]
    mesh = meshes.quadratic(mesh) if KINDS[kind].order == 2 else mesh
    cells = [(kind, mesh.elements[:, : len(KINDS[kind].nodes)])]
    meshio.Mesh(mesh.points, cells, cell_data={"tags": [mesh.labels.astype(int)]}).write(
        file := folder / "cell.xdmf"
    )
    return {"microstructure": {"file": file}, "boundary": "periodic", "kinematics": "small"}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_element_gives_a_laminate_exactly(tmp_path, kind):
    d = KINDS[kind].dimension
    labels = np.broadcast_to(np.reshape([0, 1, 1], (3,) + (1,) * (d - 1)), (3, 2, 2)[:d])
    cell = saved(tmp_path, labels, kind) | {"phases": {0: ELASTIC, 1: STIFF}}
    expected = api.stiffness(two_phase(labels, ELASTIC, STIFF)).matrix
    assert error(api.stiffness(cell).matrix, expected) < 1e-9


@pytest.mark.parametrize("kind", ["tetra", "hexahedron", "triangle6"])
@pytest.mark.parametrize("boundary", ["periodic", "confined"])
def test_distorted_elements_pass_the_patch_test(tmp_path, kind, boundary):
    d = KINDS[kind].dimension
    cell = saved(tmp_path, np.zeros((3,) * d, int), kind, jitter=0.15)
    cell |= {"phases": {0: ELASTIC}, "boundary": boundary, "plane": "strain" if d == 2 else None}
    response = api.simulate(cell, FLAT)
    assert error(response.stress, hooke(FLAT.strain)) < 1e-9


def test_linear_tetrahedra_that_would_lock_become_quadratic(tmp_path):
    cell = saved(tmp_path, np.zeros((2, 2, 2), int), "tetra")
    kinds = [
        api.load_cell(cell | {"phases": {0: phase}} | more).mesh.kind
        for phase, more in [(ELASTIC, {}), (J2, {}), (J2, {"mesh": {"order": 1}})]
    ]
    assert kinds == ["tetra", "tetra10", "tetra"]


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_a_mesh_is_softer_than_voigt_and_stiffer_than_reuss(seed):
    source = {"generator": "ellipses", "shape": [40, 40], "count": 3, "radius": 6, "periodic": True}
    cell = {"microstructure": source, "phases": {0: ELASTIC, 1: STIFF}, "seed": seed}
    meshed = api.load_cell(cell | {"mesh": {"size": 8}})
    share, (soft, stiff) = meshed.fractions[1], meshed.elastic_matrices()
    found = api.stiffness(meshed).matrix
    reuss = np.linalg.inv((1 - share) * np.linalg.inv(soft) + share * np.linalg.inv(stiff))
    assert np.linalg.eigvalsh(found - reuss).min() > 0
    assert np.linalg.eigvalsh((1 - share) * soft + share * stiff - found).min() > 0
    assert error(api.stiffness(cell).matrix, found) < 0.06  # its own voxels


def test_a_lattice_buckles_alike_in_both_solvers():
    labels = np.tile(np.pad(np.ones((10, 10), int), (2, 0)), (2, 2))
    load = path([[-0.1, 0, 0, 0, 0, 0]], 2)
    voxel, dolfinx = (
        api.simulate(two_phase(labels, RUBBER, "void", plane="strain", solver=name, **FINITE), load)
        for name in ("voxel", "dolfinx")
    )
    assert dolfinx.unstable_rows == voxel.unstable_rows != ()
    assert error(dolfinx.stress[:, 0], voxel.stress[:, 0]) < 1e-3


def test_an_elliptical_pore_closes_at_the_strain_of_its_closed_form():
    """In a wide plate, the short half axis b shrinks by (2 a + b) times the strain."""
    source = {"generator": "ellipses", "shape": [200, 200], "count": 1, "radius": 4, "aspect": 9}
    cell = plate(4, microstructure=source | {"angle": 90, "periodic": True})
    response = CellSolver(cell).simulate(path([[-0.1, 0, 0, 0, 0, 0]], 100))
    assert "a pore closes" in response.failure
    assert -response.strain[-1, 0] == pytest.approx(1 / 19, rel=0.04)


def test_what_is_wrong_with_a_mesh_is_named(tmp_path):
    cell = saved(tmp_path, SHEET, "quad") | {"phases": {0: ELASTIC, 1: STIFF}}
    for changes, message in [
        ({"phases": {0: ELASTIC}}, "tag 1 has no material"),
        ({"phases": {0: ELASTIC, "fibre": STIFF}}, "no tag named 'fibre'"),
        ({"solver": "voxel"}, "Allowed for a mesh: dolfinx"),
        ({"mesh": {"size": 2}}, "this file is a mesh"),
        ({"microstructure": cell["microstructure"] | {"coarsen": 2}}, "coarsen is for voxels"),
    ]:
        with pytest.raises(InputError, match=message):
            api.stiffness(cell | changes)


def test_a_mesh_that_is_not_periodic_can_be_confined(tmp_path):
    cell = saved(tmp_path, np.zeros((3, 3), int), "quad") | {"phases": {0: ELASTIC}}
    mesh = meshio.read(tmp_path / "cell.xdmf")
    mesh.points[1, 1] += 0.2
    mesh.write(tmp_path / "cell.xdmf")
    with pytest.raises(InputError, match="x = 0 and x = 3 of the mesh do not match"):
        api.stiffness(cell)
    confined = api.stiffness(cell | {"boundary": "confined"})
    assert confined.constants()["young_x"] == pytest.approx(YOUNG)
