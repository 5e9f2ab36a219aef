"""Installed, with no checkout in sight."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from workflow.cluster import Cluster, unavailable
from workflow.project import REPOSITORY, WITHOUT_REPORT, Project, pores

from rvefactory.store.datasets import read_dataset

pytestmark = pytest.mark.xdist_group("install")
PIP = ("-m", "pip", "--disable-pip-version-check", "--quiet")
OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index")
SIMULATION = ("basix", "dolfinx", "ffcx", "fenics", "mpi4py", "petsc4py")
SIMULATION += ("pyfftw", "sksparse", "snakemake", "ufl")


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(list(map(str, command)), check=True, env=environment, **options)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("src", "workflow", "profiles", "slurm", "envs", "config"):
        shutil.copytree(REPOSITORY / name, folder / name)
    for name in ("Snakefile", "pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (("init", "-q"), ("add", "."), ("commit", "-qm", "test")):
        run(*git, *words)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, *PIP, "wheel", *OFFLINE, "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


def install(source, folder):
    """Into a layer over the environment of envs/cpu.yaml. Returns a folder from its `init`."""
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder / "env")
    programs = folder / "env/bin"
    run(programs / "python", *PIP, "install", *OFFLINE, source)
    (programs / "snakemake").write_text(f'#!/bin/sh\nexec "{programs}/python" -m snakemake "$@"\n')
    (programs / "snakemake").chmod(0o755)
    run(programs / "rvefactory", "init", folder / "my study")
    project = Project(folder / "my study")
    project.variables = {"PATH": f"{programs}:{os.environ['PATH']}", "PYTHONPATH": ""}
    where = project.run("python", "-c", "import rvefactory; print(rvefactory.__file__)")
    assert where.startswith(str(folder / "env"))
    return project


def test_a_wheel_gives_a_folder_whose_starter_study_has_six_components(wheel, tmp_path):
    project = install(wheel, tmp_path)
    project.run("snakemake")
    assert read_dataset(project / "results/composite/dataset.h5")["train"].driven == tuple(range(6))
    metrics = json.loads((project / "results/composite/metrics.json").read_text())["surrogate"]
    assert metrics["headline"]["value"] < metrics["headline"]["baseline"] / 3
    assert (project / "results/report.html").exists()
    assert "already has Snakefile" in project.run("rvefactory", "init", ".", fails=True)


def test_a_git_install_gives_a_folder_that_runs_locally_and_on_slurm(repository, tmp_path):
    project = install(f"git+file://{repository}", tmp_path)
    project.write(a=pores())
    assert project.jobs(*WITHOUT_REPORT) == ["gather a", "simulate a train"]
    if reason := unavailable():
        pytest.skip(reason)
    cluster = Cluster(tmp_path / "c")
    try:
        project.prefix = cluster.enter
        project.variables |= cluster.variables | {
            "PATH": f"{tmp_path}/env/bin:{cluster.variables['PATH']}"
        }
        project.write(a=pores(samples={"train": 8}, resources={"ranks": 2}))
        output = project.run("snakemake", "--profile", "slurm", *WITHOUT_REPORT)
    finally:
        cluster.stop()
    assert output.count("submitted with SLURM jobid") == 1
    assert len(read_dataset(project / "results/a/dataset.h5")["train"].names) == 8


def test_without_dolfinx_it_trains_and_predicts_and_says_what_simulating_needs(wheel, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    packages = next((tmp_path / "env/lib").glob("python*/site-packages"))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.lower().startswith(SIMULATION):
            (packages / package.name).symlink_to(package)
    run(tmp_path / "env/bin/python", *PIP, "install", *OFFLINE, wheel)
    project = Project(tmp_path / "study")
    project.variables = {"PYTHONPATH": ""}
    rvefactory = str(tmp_path / "env/bin/rvefactory")

    data = str(Path(__file__).parent / "version1/paths.h5")
    project.run(rvefactory, "train", data, "hyperelastic", "model")
    assert '"headline"' in project.run(rvefactory, "evaluate", "model", data)
    (project / "path.csv").write_text("eps_xx\n0.01\n")
    header, row = project.run(rvefactory, "predict", "model", "path.csv").splitlines()[:2]
    stress = dict(zip(header.split(","), row.split(","), strict=True))["sig_xx"]
    assert float(stress) == pytest.approx(0.16, rel=0.01)

    cell = "{microstructure: {shape: [3, 3, 3]}, phases: {0: {law: elastic, young: 1, poisson: 0}}}"
    (project / "cell.yaml").write_text(cell)
    output = project.run(rvefactory, "simulate", "cell.yaml", "path.csv", fails=True)
    assert "simulating needs DOLFINx" in output and "envs/cpu.yaml" in output
