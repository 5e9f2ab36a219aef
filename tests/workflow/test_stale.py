"""results/ never shows what other settings, laws or studies gave, and loses nothing it shows."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from workflow.project import WITHOUT_REPORT, pores, run_here

from rvefactory.commands.resimulate import resimulate
from rvefactory.errors import InputError, UserError
from rvefactory.plan.planner import Plan
from rvefactory.plan.tasks import read_task, task_file, write_task
from rvefactory.stages import job
from rvefactory.store.hashing import digest, fingerprint

CONFIG = Path("config/config.yaml")
LAW = """
from pathlib import Path

import scaling
from rvefactory.laws import ZERO, Isotropic, Update

SHARE = float(Path(__file__).with_name("share.txt").read_text())


class Scaled(Isotropic):
    def initial_state(self):
        return (ZERO,)

    def update(self, motion, state):
        stress = state[0] + scaling.SCALE * SHARE * self.elastic_stress(motion.increment)
        return Update(stress, (stress,))
"""


def bar(young=200, law="elastic", **settings):
    """Its stress ends at a hundredth of its modulus."""
    phases = {0: {"law": law, "young": young, "poisson": 0}}
    return {
        "cell": {"microstructure": {"shape": [2, 2, 2]}, "kinematics": "small", "phases": phases},
        "loading": {"type": "proportional", "strain": {"xx": 0.01}, "increments": 1},
    } | settings


def reads(study):
    return {"data": {"file": f"../results/{study}/dataset.h5"}}


def stresses(project, study):
    with h5py.File(project / f"results/{study}/dataset.h5") as stored:
        return stored["train/stress"][:, 0].tolist()


def write_law(project, scale, share):
    (project / "config/law.py").write_text(LAW)
    (project / "config/scaling.py").write_text(f"SCALE = {scale}\n")
    (project / "config/share.txt").write_text(f"{share}\n")


def test_a_data_set_never_mixes_two_laws(project):
    write_law(project, 1.0, 1.0)
    project.write(a=bar(law="law.py:Scaled", samples={"train": 1}))
    project.snakemake(*WITHOUT_REPORT)
    assert stresses(project, "a") == pytest.approx([2])
    write_law(project, 0.5, 0.8)
    project.write(a=bar(law="law.py:Scaled", samples={"train": 2}))
    assert "cell.phases.0.law: what it computes changed" in project.rvefactory("check")
    project.snakemake(*WITHOUT_REPORT)
    assert stresses(project, "a") == pytest.approx([0.8, 0.8])


@pytest.mark.parametrize(("scale", "share"), [(2.0, 1.0), (1.0, 2.0)])
def test_a_law_that_changes_in_one_process_gets_a_new_key_and_stops_its_job(here, scale, share):
    write_law(here, 1.0, 1.0)
    here.write(a=bar(law="law.py:Scaled"))
    plan = Plan(CONFIG)
    task = next(task for task in plan.pending if task.stage == "simulate")
    write_task(plan.run, task)
    write_law(here, scale, share)
    assert Plan(CONFIG).streams != plan.streams
    with pytest.raises(UserError, match="a file that its law reads changed"):
        job.run(read_task(task_file(plan.run, task.output)), ranks=1)
    assert not here.chunks()
    write_law(here, 1.0, 1.0)
    assert Plan(CONFIG).streams == plan.streams


def test_a_study_follows_the_sibling_that_it_reads(project):
    (project / "config/link.h5").symlink_to("../results/a/dataset.h5")
    readers = {"third": {"data": {"study": "second"}}, "second": reads("a")}
    readers["linked"] = {"data": {"file": "link.h5"}}
    for young in (100, 300):
        project.write(**readers, a=bar(young))
        project.snakemake(*WITHOUT_REPORT)
        for study in ("a", *readers):
            assert stresses(project, study) == pytest.approx([young / 100])
    assert "simulate a train" in project.rvefactory("trace", "results/third/dataset.h5")


def test_a_model_on_a_siblings_data_waits_for_them(here):
    source = bar(samples={"train": 2, "test": 1}, sweep={"seed": [0, 1]})
    here.write(a=source, b=reads("a/seed=1") | {"models": {"m": {"type": "recurrent"}}})
    tasks = {task.label: task for task in Plan(CONFIG).pending}
    assert tasks["train b m"].inputs == [tasks["gather a/seed=1"].output]


@pytest.mark.parametrize(
    ("studies", "message"),
    [
        ({"a": reads("b"), "b": reads("a")}, "in a circle: (a -> b -> a|b -> a -> b)"),
        ({"a": reads("a")}, "in a circle: a -> a"),
        ({"a": bar(sweep={"seed": [0]}), "b": reads("a")}, "no data set 'a'.*Allowed: a/seed=0"),
        ({"a": bar(), "b": reads("a") | {"models": {"m": {"type": "plastic"}}}}, "needs test"),
        (
            {
                "a": pores(samples={"train": 2, "test": 1}),
                "b": reads("a") | {"models": {"m": {"type": "plastic"}}},
            },
            "studies.b: models.m: type plastic cannot learn from images",
        ),
    ],
)
def test_a_sibling_that_cannot_serve_is_refused(here, studies, message):
    here.write(**studies)
    with pytest.raises(InputError, match=message):
        Plan(CONFIG)


def test_a_renamed_study_leaves_no_links_and_another_configs_stay(project):
    project.write(other=bar())
    (project / CONFIG).rename(project / "config/other.yaml")
    project.snakemake("--configfile", "config/other.yaml", *WITHOUT_REPORT)
    project.write(a=bar())
    project.snakemake(*WITHOUT_REPORT)

    project.write(b=bar(), c=reads("a"))
    assert "results/a/dataset.h5 is an input" in project.rvefactory("check", fails=True)
    project.write(b=bar())
    assert project.jobs(*WITHOUT_REPORT) == []
    assert {place.name for place in (project / "results").iterdir()} == {"b", "other", "store"}

    project.own_source()  # an upgrade, which changes every simulation's key
    with (project / "src/rvefactory/stages/simulate.py").open("a") as file:
        file.write("UPGRADED = True\n")
    project.rvefactory("clean", "--yes")
    assert stresses(project, "b") == pytest.approx([2])
    project.rvefactory("trace", "results/b/dataset.h5")


def test_studies_and_models_have_the_names_that_were_typed(here):
    models = "{1.1: {type: recurrent}, 1.10: {type: recurrent}}"
    here.write(NAME=bar(samples={"train": 2, "test": 1}))
    study = (here / CONFIG).read_text().partition("NAME:")[2]
    study += f"    models: {models}\n    sweep: {{models.1.10.epochs: [7]}}\n"
    names = ["1.1", "1.10", "no", "010"]
    (here / CONFIG).write_text("studies:\n" + "".join(f"  {name}:{study}" for name in names))
    plan = Plan(CONFIG)
    assert list(plan.links) == [*names, "report.html"]
    epochs = {task.part: task.order.model.epochs for task in plan.pending if task.stage == "train"}
    assert epochs == {"1.1": 300, "1.10": 7}


def test_a_sample_is_solved_again_though_later_settings_have_more_keys(here, capsys):
    np.save(here / "config/labels.npy", np.zeros((2, 2, 2), int))
    study = bar()
    study["cell"] |= {"microstructure": {"file": "labels.npy"}, "boundary": "periodic"}
    dataset = run_here(here, "gather", a=study)["a/dataset.h5"]
    with h5py.File(dataset, "r+") as stored:  # as from a release without the key `tolerance`
        stream = json.loads(stored["train"].attrs["stream"])
        del stream["cell"]["tolerance"]
        stored["train"].attrs["stream"] = json.dumps(stream)
        stream["cell"]["microstructure"]["file"] = Path("config/labels.npy")
        stored["train"].attrs["stream_digest"] = digest(fingerprint(stream))
    resimulate(dataset, "train/0", None)
    assert "by 0.0e+00 of the peak" in capsys.readouterr().err
    np.save(here / "config/labels.npy", np.zeros((3, 2, 2), int))
    with pytest.raises(InputError, match="a file that the study names has changed"):
        resimulate(dataset, "train/0", None)
