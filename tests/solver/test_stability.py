"""Cells that buckle, and pores that close."""

import numpy as np
import pandas as pd
import pytest
import yaml
from solver.cells import ELASTIC, J2, block, path, speckle, two_phase
from typer.testing import CliRunner

from rvefactory import api
from rvefactory.cli import app
from rvefactory.errors import SolverError
from rvefactory.fem import CellSolver
from rvefactory.loading import read_measured

RUBBER = {"law": "neo_hookean", "young": 1000, "poisson": 0.3}
PLANE = {"plane": "strain", "kinematics": "finite"}


def lattice(phase=RUBBER, **settings):
    """Two by two squares, with walls a twelfth of their pitch."""
    square = np.ones((24, 24), int)
    square[:2] = square[:, :2] = 0
    return two_phase(np.tile(square, (2, 2)), phase, "void", **PLANE | settings)


def along_x(strains, increments):
    return path([[strain, 0, 0, 0, 0, 0] for strain in strains], increments)


@pytest.fixture(scope="module")
def imperfect():
    """An imperfect lattice in small steps buckles by itself."""
    cell = lattice(RUBBER | {"young": {"mean": 1000, "kappa": 0.02}})
    return api.simulate(cell, along_x([-0.1], 60)).stress[:, 0]


@pytest.mark.parametrize("increments", [1, 3, 20])
@pytest.mark.parametrize("step_tolerance", [0.005, None])
def test_a_perfect_lattice_buckles_whatever_the_increments(imperfect, increments, step_tolerance):
    response = api.simulate(lattice(step_tolerance=step_tolerance), along_x([-0.1], increments))
    every = 60 // increments
    assert response.stress[:, 0] == pytest.approx(imperfect[every - 1 :: every], rel=0.01)
    assert response.stress[-1, 0] == pytest.approx(-0.5817, rel=1e-3)
    assert len(response.unstable_rows) == 1


def test_a_column_buckles_at_eulers_load():
    """It is periodic, so its wave is as long as the cell: the strain is (pi t / L)^2 / 3."""
    labels = np.ones((120, 24), int)
    labels[:, :4] = 0
    euler = (np.pi * 4 / 120) ** 2 / 3
    response = api.simulate(two_phase(labels, RUBBER, "void", **PLANE), along_x([-2 * euler], 40))
    plateau = euler * 1000 / (1 - 0.3**2) * 4 / 24
    assert -response.stress[25:, 0] == pytest.approx(plateau, rel=0.04)
    assert response.unstable_rows[0] in (19, 20, 21)


def test_stiff_layers_in_a_solid_buckle_at_rosens_load():
    """In the shear mode the stress is G / (1 - f); the layers' own bending adds a little."""
    labels = np.zeros((400, 4), int)
    labels[:, :2] = 1
    soft, stiff = RUBBER | {"young": 2.6}, RUBBER | {"young": 1000}
    response = api.simulate(two_phase(labels, soft, stiff, **PLANE), along_x([-0.006], 12))
    assert response.unstable_rows
    assert -response.stress[-1, 0] == pytest.approx(1 / (1 - 0.5), rel=0.06)


def test_buckling_is_found_on_a_path_that_returns():
    response = api.simulate(lattice(), along_x([-0.03, 0.01], 6))
    assert response.stress[:, 0].min() > -0.6
    assert response.stress[-1, 0] > 0.8


def test_the_command_marks_the_row_and_its_table_reads_back(tmp_path):
    np.save(tmp_path / "lattice.npy", lattice().labels)
    cell = {"microstructure": {"file": "lattice.npy"}, "phases": {0: RUBBER, 1: "void"}}
    (tmp_path / "cell.yaml").write_text(yaml.safe_dump(cell | PLANE | {"boundary": "periodic"}))
    (tmp_path / "path.csv").write_text("eps_xx\n-0.001\n-0.02\n-0.03\n")
    run = CliRunner().invoke(app, ["simulate", f"{tmp_path}/cell.yaml", f"{tmp_path}/path.csv"])
    assert "increment 2: the cell buckles" in run.stderr
    (tmp_path / "out.csv").write_text(run.stdout)
    assert pd.read_csv(tmp_path / "out.csv")["unstable"].tolist() == [0, 1, 0]
    assert len(read_measured(tmp_path / "out.csv")[0].time) == 3


def test_a_plastic_lattice_buckles_alike_in_few_and_many_rows():
    phase = J2 | {"young": 1000, "yield_stress": 4, "hardening": 100}
    few, many = (api.simulate(lattice(phase), along_x([-0.02], count)) for count in (2, 20))
    assert few.unstable_rows and many.unstable_rows
    assert few.stress[:, 0] == pytest.approx(many.stress[9::10, 0], rel=0.03)


@pytest.mark.parametrize("cell", [lattice(), block(RUBBER, (4, 4), **PLANE)])
def test_a_stable_cell_reports_nothing(cell):
    assert api.simulate(cell, along_x([0.3], 5)).unstable_rows == ()


def slit(dimension=2):
    labels = np.zeros((32, 32), int)
    labels[15, 4:28] = 1
    return labels if dimension == 2 else labels[..., None]


@pytest.mark.parametrize("kinematics", ["small", "finite"])
@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (slit(), {"plane": "strain"}),
        (np.roll(slit(), (16, 9), (0, 1)), {"plane": "strain"}),
        (slit(3), {}),
    ],
)
def test_a_path_stops_where_a_slit_closes(labels, settings, kinematics):
    cell = two_phase(labels, RUBBER, "void", kinematics=kinematics, **settings)
    response = CellSolver(cell).simulate(along_x([-0.1], 10))
    assert len(response.time) == 3
    assert "increment 4: a pore closes near" in response.failure


def test_a_crack_closes_at_the_strain_of_its_closed_form():
    """In a wide plate, a crack of length 2 a moves its walls by 4 a sigma (1 - nu^2) / E."""
    labels = np.zeros((120, 120), int)
    labels[60, 48:72] = 1
    cell = two_phase(labels, ELASTIC | {"poisson": 0}, "void", plane="strain")
    assert len(CellSolver(cell).simulate(along_x([-0.03], 30)).time) in (19, 20, 21)


def test_a_pore_on_a_confined_face_closes_against_its_mirror_image():
    cell = two_phase(slit()[15:], RUBBER, "void", boundary="confined", **PLANE)
    with pytest.raises(SolverError, match=r"a pore closes near \(1, 1[567]\)"):
        api.simulate(cell, along_x([-0.1], 1))


def test_an_open_slit_stops_nothing():
    load = path([[0.2, 0, 0, 0, 0, 0], [0.2, 0, 0, 0.1, 0, 0]], 3)
    assert len(api.simulate(two_phase(slit(), RUBBER, "void", **PLANE), load).time) == 6


@pytest.mark.parametrize("solver", ["voxel", "dolfinx"])
def test_pieces_that_hang_on_hinges_are_no_buckling(solver):
    cell = two_phase(speckle((24, 24), seed=2), RUBBER, "void", solver=solver, **PLANE)
    assert api.simulate(cell, along_x([0.01], 3)).unstable_rows == ()
