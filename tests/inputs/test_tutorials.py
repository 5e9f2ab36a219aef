"""The tutorials' own commands, and the plate example on the surrogate of the second."""

import io
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml

from rvefactory.config.reading import read_settings
from rvefactory.config.study import Config

ROOT = Path(__file__).parents[2]
PLATE = ROOT / "examples" / "plate" / "plate.py"
SECTIONS = (ROOT / "docs" / "tutorials.md").read_text().split("\n## ")[1:]


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("section", "example", "study"), [(0, "scan", "steel"), (1, "fibres", "ply")]
)
def test_a_tutorial_ends_in_a_six_component_surrogate(tmp_path, section, example, study):
    cell, others = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", SECTIONS[section], re.S))
    assert yaml.safe_load((ROOT / "examples" / example / "cell.yaml").read_text()) == cell
    shipped = yaml.safe_load((ROOT / "examples" / example / "config.yaml").read_text())
    assert shipped == {"studies": {study: {"cell": cell, **others}}}

    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = "".join(re.findall(r"```bash\n(.*?)```", SECTIONS[section], re.S))
    run("bash", "-ec", script.replace("--cores all", "--cores 1"), folder=tmp_path)
    folder = tmp_path / study
    model = json.loads((folder / "results" / study / "models/plastic/model.json").read_text())
    assert model["facts"]["components"] == list(range(6))
    exact, learned = (
        pd.read_csv(folder / name).filter(like="sig_").to_numpy()
        for name in ("cell.csv", "surrogate.csv")
    )
    assert np.abs(learned - exact).max() < 0.05 * np.abs(exact).max()
    if study == "ply":
        young = 1 / np.linalg.inv(model["facts"]["stiffness"])[0, 0]
        assert young == pytest.approx(0.55 * 230e3 + 0.45 * 3.5e3, rel=0.02)
        assert "subroutine umat(" in (folder / "plastic.f").read_text()
    else:
        check_plate(folder, f"results/{study}/models/plastic")


def check_plate(folder, model):
    command = [
        sys.executable,
        str(PLATE),
        model,
        "--cells",
        "4",
        "--peak",
        "0.0025",
        "--steps",
        "6",
    ]
    one, two = (
        pd.read_csv(io.StringIO(run("mpiexec", "-n", ranks, *command, folder=folder)))
        for ranks in "12"
    )
    assert two["load"].to_numpy() == pytest.approx(one["load"], rel=1e-5)
    assert one["iterations"].max() <= 6
    slopes = np.diff(one["load"], prepend=0) / np.diff(one["displacement"], prepend=0)
    assert slopes[5] < 0.7 * slopes[0]
    assert slopes[6] == pytest.approx(slopes[0], rel=0.05)
    with h5py.File(folder / "plate.h5") as fields:
        assert len(fields["Function/von_mises"]) == len(one)


def test_an_elastic_plate_concentrates_stress_as_kirsch_found():
    """Around a hole that is small beside the plate, sig_yy at its side is 3 s_yy - s_xx."""
    from mpi4py import MPI

    example = runpy.run_path(str(PLATE))
    example["quarter_plate"].__globals__["HOLE"] = 0.05
    elastic = np.eye(6) + np.pad(np.full((3, 3), 0.75), (0, 3))

    def update(increment, _, state, plane):
        strain = state + increment
        return strain @ elastic, np.tile(elastic[plane][:, plane], (len(strain), 1, 1)), strain

    plate = example["Plate"](MPI.COMM_SELF, 60, update, 6)
    load, iterations = plate.move_to(1e-3)
    assert iterations == 1
    assert plate.stress[:, 1].max() / load == pytest.approx(3, rel=0.03)


def test_the_plates_study_is_valid():
    study = read_settings(Config, PLATE.with_name("config.yaml")).studies["composite"]
    assert [len(kind.driven) for kind in study.loading] == [6, 3, 3]
