"""After any fault, the usual command completes a study with the data of an undisturbed run."""

import json
import re
import subprocess

import h5py
import numpy as np
import psutil
import pytest
from workflow.cluster import wait_until
from workflow.project import (
    PLASTIC,
    SOLID,
    WITHOUT_REPORT,
    Project,
    assert_same_data,
    job_labels,
    pores,
    ranks_among,
    solved,
    walks,
)

pytestmark = pytest.mark.xdist_group("faults")
DATASET = "results/study/dataset.h5"
SAMPLES = 60


def study(**resources):
    return walks(4, loading={"increments": 12}, samples={"train": SAMPLES}, resources=resources)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("undisturbed"), study=study(ranks=1))
    project.snakemake(*WITHOUT_REPORT, cores=1)
    return project


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def kill(processes):
    for process in processes:
        if process.is_running():
            process.kill()
    psutil.wait_procs(processes, 10)


def test_samples_are_the_same_whatever_the_chunks_and_ranks(project, undisturbed):
    project.write(study=study(ranks=3, chunk=37))
    project.snakemake(*WITHOUT_REPORT, cores=64)
    assert len(project.chunks()) == 2
    assert_same_data(undisturbed / DATASET, project / DATASET)


def test_ranks_may_solve_each_sample_together(project):
    settings = walks(4, samples={"train": 2}, resources={"ranks_per_sample": 2})
    settings["cell"]["tolerance"] = 1e-8
    project.write(study=settings)
    assert "ranks: 2" in project.snakemake(*WITHOUT_REPORT)
    alone = project.rvefactory("resimulate", DATASET, "train/1")
    assert float(re.search(r"stored sample by (\S+)", alone)[1]) < 1e-6


@pytest.mark.parametrize("victim", ["rank", "everything"])
def test_a_killed_chunk_keeps_what_it_had_flushed(project, undisturbed, victim):
    project.write(study=study(ranks=2, flush_seconds=0))
    driver = project.start("snakemake", "--cores", "2", *WITHOUT_REPORT)
    wait_until(lambda: len(project.chunks("parts/*.h5")) >= 4)
    if victim == "rank":
        ranks_among(family(driver))[0].kill()
    else:
        kill([psutil.Process(driver.pid), *family(driver)])
    driver.communicate(timeout=120)
    flushed = len(project.chunks("parts/*.h5"))
    assert not project.chunks()

    project.write(study=study(ranks=1, chunk=SAMPLES // 2))
    assert solved(project.snakemake(*WITHOUT_REPORT)) == SAMPLES - flushed
    assert_same_data(undisturbed / DATASET, project / DATASET)
    assert not project.chunks("parts/*.h5")


def test_an_error_on_one_rank_ends_the_job(project):
    """The second image, which falls to the second rank, changes once the job is frozen."""
    (project / "config/scans").mkdir()
    for number in range(2):
        np.save(project / f"config/scans/{number}.npy", np.zeros((4, 4 + number), int))
    cell = {"microstructure": {"folder": "scans"}, "phases": {0: SOLID}, "boundary": "periodic"}
    cell["microstructure"]["test_share"] = 0
    project.write(study={"cell": cell, "recheck": 0, "resources": {"ranks": 2}})
    project.snakemake("--until", "simulate")
    project.chunks()[0].unlink()
    (task,) = project.folder.glob("results/store/runs/*/tasks/*.json")
    sources = json.loads(task.read_text())["task"]["order"]["sources"]
    np.save(project / sources[max(sources)]["file"], np.zeros((5, 5), int))
    command = ("mpiexec", "-n", "2", "rvefactory", "job", task, "--ranks", "2")
    assert "changed after this job was planned" in project.run(*command, fails=True)
    assert not project.chunks()


def test_truncated_and_corrupted_files_are_made_again(undisturbed, tmp_path):
    project = undisturbed.copy(tmp_path / "copy")
    for file in (*project.chunks(), project / DATASET):
        file.write_bytes(file.read_bytes()[:5000])
    assert project.jobs(*WITHOUT_REPORT) == ["gather study", "simulate study train"]
    assert_same_data(undisturbed / DATASET, project / DATASET)

    chunk = max(project.chunks(), key=lambda file: file.stat().st_size)
    with h5py.File(chunk) as stored:
        offset = stored["series/stress"].id.get_chunk_info(0).byte_offset
    with chunk.open("r+b") as file:
        file.seek(offset)
        file.write(b"garbage!")
    (project / DATASET).resolve().unlink()
    assert "is damaged" in project.snakemake(*WITHOUT_REPORT, fails=True)
    project.snakemake(*WITHOUT_REPORT)
    assert_same_data(undisturbed / DATASET, project / DATASET)


def test_a_full_disk_stores_nothing_partial(project, undisturbed):
    private = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    project.write(study=study(ranks=1))
    chunk = undisturbed.chunks()[0].stat().st_size // 1024
    script = f"""
        mkdir results && mount -t tmpfs -o size={chunk // 2}k disk results || exit 0
        run() {{ snakemake --cores 1 --omit-from report; echo "status $?"; }}
        run
        mount -o remount,size={3 * chunk // 2}k results && run
        mount -o remount,size=100m results && run && cp {DATASET} copy.h5
    """
    output = project.run(*private, "bash", "-c", script)
    assert re.findall(r"(?m)^status (\d)", output) == ["1", "1", "0"], output
    assert output.count("No space left on device") >= 2
    assert job_labels(output).count("gather study") == 2
    assert_same_data(undisturbed / DATASET, project / "copy.h5")


def test_a_killed_training_resumes_from_its_checkpoint(project):
    model = {"type": "paper_cnn", "epochs": 400, "outputs": ["young"]}
    project.write(study=pores(samples={"train": 20, "test": 4}, models={"cnn": model}))
    project.own_source()
    # Checkpoints are minutes apart; the test cannot wait for that.
    file = project / "src/rvefactory/surrogates/training.py"
    text, count = re.subn(
        r"(?m)^CHECKPOINT_SECONDS = .*", "CHECKPOINT_SECONDS = 0.3", file.read_text()
    )
    assert count == 1
    file.write_text(text)

    driver = project.start("snakemake", "--cores", "1", *WITHOUT_REPORT)
    wait_until(lambda: list(project.folder.glob("results/store/train/*/*.checkpoint")))
    processes = [psutil.Process(driver.pid), *family(driver)]
    for process in processes:
        process.suspend()
    try:
        assert "is running in this folder" in project.snakemake(fails=True)
    finally:
        kill(processes)
    driver.communicate()
    output = project.snakemake(*WITHOUT_REPORT, cores=1)
    assert int(re.search(r"epoch (\d+)/400", output)[1]) > 1
    assert (project / "results/study/metrics.json").exists()


def test_samples_that_stop_converging_are_kept_counted_and_limited(project):
    overload = {"type": "proportional", "stress": {"xx": 200}, "others": "free", "increments": 20}
    overload["unevenness"] = 1
    settings = walks(2, loading=[{"increments": 2}, overload], samples={"train": 5})
    settings["cell"]["phases"] = {0: PLASTIC | {"young": 3000, "hardening": 0}}
    project.write(study=settings)
    output = project.snakemake(fails=True)
    listed = re.findall(r"^train/(\d+): increment \d+: .*cannot carry", output, re.MULTILINE)
    assert f"{len(listed)} of 5 samples failed" in output
    assert not (project / DATASET).exists()

    project.write(study=settings | {"failure_share": 0.9})
    assert project.jobs() == ["gather study", "report"]
    with h5py.File(project / DATASET) as stored:
        failed = stored["train/failure"].asstr()[:] != ""
        assert np.flatnonzero(failed).tolist() == list(map(int, listed))
        # The yield stress is a quarter of the load, so four increments are safely below it.
        assert set(stored["train/increments"][failed]) <= {4, 5}
    page = (project / "results/report.html").read_text()
    assert f"Samples that failed: {len(listed)}." in page
