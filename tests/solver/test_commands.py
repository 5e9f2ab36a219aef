"""The one-off commands, the docs' examples and a user's own law."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from solver.cells import (
    ELASTIC,
    ENGINEERING,
    J2,
    POISSON,
    PRONY,
    TERMS,
    YOUNG,
    block,
    error,
    hooke,
    path,
    uniaxial,
)

from rvefactory import api
from rvefactory.errors import InputError

ROOT = Path(__file__).parents[2]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def command(*words, launcher=()):
    words = [*launcher, sys.executable, "-m", "rvefactory", *map(str, words)]
    return subprocess.run(words, capture_output=True, text=True, timeout=600)


def write_cell(folder, phase, shape=(2, 2, 2), **settings):
    cell = {"microstructure": {"shape": list(shape)}, "phases": {0: phase}, "kinematics": "small"}
    (folder / "cell.yaml").write_text(yaml.safe_dump(cell | settings))
    return folder / "cell.yaml"


def test_stiffness_prints_json(tmp_path):
    found = json.loads(command("stiffness", write_cell(tmp_path, ELASTIC), "--json").stdout)
    assert error(np.array(found["stiffness"]), hooke(np.diag(1 / ENGINEERING))) < 1e-12
    assert [found["young_z"], found["poisson_xy"], found["porosity"]] == pytest.approx(
        [YOUNG, POISSON, 0]
    )


def test_simulate_prints_a_row_for_each_row_and_writes_fields(tmp_path):
    (tmp_path / "path.csv").write_text("eps_xx,gamma_xy\n0.01,0\n0.01,0.02\n")
    options = ["--fields", tmp_path / "fields.xdmf", "--plot", tmp_path / "plot.png"]
    done = command("simulate", write_cell(tmp_path, ELASTIC), tmp_path / "path.csv", *options)
    table = pd.read_csv(io.StringIO(done.stdout))
    expected = hooke(np.array([[0.01, 0, 0, 0, 0, 0], [0.01, 0, 0, 0.01, 0, 0]]))
    assert error(table.filter(like="sig_").to_numpy(), expected) < 1e-12
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    with h5py.File(tmp_path / "fields.h5") as file:
        assert file["Function/sig_xy/0"][:] == pytest.approx(expected[1, 3])
        position, moved = file["Mesh/mesh/geometry"][:], file["Function/displacement/0"][:]
    assert moved == pytest.approx(position @ [[0.01, 0.01, 0], [0.01, 0, 0], [0, 0, 0]])


def test_simulate_prints_converged_rows_before_it_fails(tmp_path):
    (tmp_path / "path.csv").write_text("sig_xy\n20\n40\n")
    done = command("simulate", write_cell(tmp_path, J2 | {"hardening": 0}), tmp_path / "path.csv")
    assert done.returncode == 1
    assert pd.read_csv(io.StringIO(done.stdout))["sig_xy"].tolist() == pytest.approx([20], rel=1e-5)
    assert "cannot carry" in done.stderr
    assert "Traceback" not in done.stderr


def test_berea_with_true_voids_on_one_and_two_ranks(reference, tmp_path):
    scan = {"file": str(reference / "rock/berea_64.tif")}
    phases = {0: ELASTIC | {"young": 1, "poisson": 0.22}, 255: "void"}
    cell = write_cell(tmp_path, None, microstructure=scan, phases=phases, boundary="periodic")
    one, two = (
        np.array(
            json.loads(command("stiffness", cell, "--json", launcher=launcher).stdout)["stiffness"]
        )
        for launcher in ([], ["mpiexec", "-n", "2"])
    )
    assert error(two, one) < 1e-6
    assert 0.4 < one[0, 0] < 0.7


@pytest.mark.parametrize(
    ("phase", "message"),
    [
        (ELASTIC | {"law": "elastik"}, "Did you mean 'elastic'"),
        ({"young": 1, "poisson": 0.3}, "needs the key"),
        (ELASTIC | {"poisson": 0.5}, r"phases.0.poisson: should be less than 0.5"),
        (ELASTIC | {"poisson": {"mean": 0.4, "kappa": 1}}, r"must lie in \(-1, 0.5\)"),
        (ELASTIC | {"law": "j2"}, "needs yield_stress or yield_curve"),
        (PRONY | {"terms": TERMS * 2}, "add up to 1.5"),
        ("void", "every phase is void"),
    ],
)
def test_bad_phases_are_named(phase, message):
    with pytest.raises(InputError, match=message):
        block(phase)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (np.ones((3, 2, 2)), "has shape"),
        (np.zeros((2, 2, 2)), "spans 0 to 0"),
        (np.full((2, 2, 2), np.nan), "(?i)nan"),
    ],
)
def test_bad_parameter_files_are_named(tmp_path, field, message):
    np.save(tmp_path / "young.npy", field)
    with pytest.raises(InputError, match=message):
        block(ELASTIC | {"young": {"file": tmp_path / "young.npy"}})


@pytest.fixture
def soil(tmp_path):
    (tmp_path / "soil.py").write_text(examples("docs/laws.md", "python")[0])
    (tmp_path / "cell.yaml").write_text(examples("docs/laws.md", "yaml")[1])
    return tmp_path / "cell.yaml"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_the_docs_law_is_stronger_in_compression(soil):
    for sign in (1, -1):
        stress = api.simulate(soil, uniaxial([sign * 0.03], 6)).stress[-1, 0]
        assert stress == pytest.approx(sign * 20 / (1 + sign * 0.4 / 3), rel=1e-5)


def test_an_edited_law_never_runs_stale(soil):
    shear = path([[0, 0, 0, 0.03, 0, 0]], 3)
    before = api.simulate(soil, shear).stress[-1, 3]
    edit(soil.with_name("soil.py"), "strength = self.cohesion", "strength = 2 * self.cohesion")
    assert api.simulate(soil, shear).stress[-1, 3] == pytest.approx(2 * before, rel=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("maximum(size - strength, 0.0)", "max(size - strength, 0.0)", r"line \d+: .*use where"),
        ("(stress, p + dp)", "(stress,)", "shaped like initial_state"),
        ("class DruckerPrager", "class DruckerPraeger", "Did you mean 'DruckerPraeger'"),
        ("import (", "import (missing,", "line 1: ImportError"),
    ],
)
def test_faults_in_a_law_are_named(soil, old, new, message):
    edit(soil.with_name("soil.py"), old, new)
    with pytest.raises(InputError, match=message):
        api.simulate(soil, path())


def test_the_docs_polycrystal(tmp_path):
    (tmp_path / "cell.yaml").write_text(examples("docs/laws.md", "yaml")[0])
    assert api.stiffness(tmp_path / "cell.yaml").matrix[:3, :3].mean() == pytest.approx(66.7 / 0.48)


def test_the_docs_cell_and_script(tmp_path):
    (tmp_path / "cell.yaml").write_text(examples("docs/cells.md", "yaml")[0])
    assert api.load_cell(tmp_path / "cell.yaml").porosity == pytest.approx(0.083, abs=0.005)
    names = {}
    exec(examples("docs/cells.md", "python")[0], names)
    assert names["constants"]["young_x"] == pytest.approx(0.75 * 3000 + 0.25 * 70000, rel=1e-6)
    assert names["response"].dissipation[-1] > 0
