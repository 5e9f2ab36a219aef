"""Planning refuses what a later stage would, wherever the settings decide it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from workflow.project import PLASTIC, SOLID, pores, run_here, walks

from rvefactory.errors import InputError
from rvefactory.plan.planner import Plan

CONFIG = Path("config/config.yaml")
BOTH = {"train": 4, "test": 2}
VISCOUS = {"law": "prony", "young": 100, "poisson": 0.3, "terms": [{"g": 0.5, "tau": 1}]}
CIRCLES = pores()["cell"]["microstructure"]
FLAT = {"microstructure": {"shape": [3, 3]}, "plane": "strain"}
IN_PLANE = {"components": ["xx", "yy"]}
FOLDER = {
    "microstructure": {"folder": "."},
    "phases": {"rest": SOLID},
    "boundary": "confined",
}


def learns(type, law=PLASTIC, cell=None, model=None, **settings):
    study = walks(samples=BOTH, models={"m": {"type": type} | (model or {})}) | settings
    return study | {"cell": study["cell"] | {"phases": {0: law}} | (cell or {})}


def sees(type, **settings):
    return pores(samples=BOTH, models={"m": {"type": type}}) | settings


def measured(type, **data):
    data |= {"paths": "lab.csv", "test": "test.csv"}
    return {"data": data, "models": {"m": {"type": type}}}


def other(**microstructure):
    return {"other": {"samples": 1, "microstructure": microstructure}}


@pytest.fixture
def plan(here):
    (here / "config/lab.csv").write_text("eps_xx,sig_xx\n0.001,5\n0.002,10\n")
    shutil.copy(here / "config/lab.csv", here / "config/test.csv")
    (here / "config/shear.csv").write_text("eps_xy\n0.01\n")
    for number in range(10):
        np.save(here / f"config/{number}.npy", np.full((4, 4 + (number == 3)), number))

    def plan(study):
        here.write(a=study)
        return Plan(CONFIG)

    return plan


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (learns("plastic", VISCOUS), "studies.a: models.m: type plastic cannot follow rate-dep"),
        (learns("viscoelastic"), "needs rate-dependent"),
        (learns("hyperelastic"), "has no memory"),
        (learns("hyperelastic", VISCOUS), "has no memory"),
        (learns("paper_plastic_1", SOLID), "learns from plastic work"),
        (learns("paper_plastic_2", loading={"file": "shear.csv"}), "normal strains only"),
        (learns("paper_plastic_2", loading={"stress": {"xy": 5}}), "normal strains only"),
        (
            learns("paper_hyperelastic", SOLID, FLAT | {"plane": "stress"}, loading=IN_PLANE),
            "plane stress",
        ),
        (
            learns("paper_hyperelastic", model={"points": 200}, loading={"type": "proportional"}),
            "hold 160 increments, and 200 are needed",
        ),
        (learns("plastic", cell=FLAT), "a path loads zz, but a 2-D cell"),
        (
            learns("plastic", cell=FLAT, loading=[IN_PLANE, {"weight": 1e-6, "components": "all"}]),
            "a path loads zz",
        ),
        (
            learns(
                "plastic",
                cell=FLAT,
                loading=IN_PLANE,
                tests={"far": {"samples": 1, "loading": {"stress": {"zz": 1}}}},
            ),
            r"\(split far\): loading: a path loads zz",
        ),
        (learns("plastic", loading={"limit": 0.8}), "split extended.* 1.2 .*samples.unlike: 0"),
        (
            walks(
                cell=FOLDER
                | {
                    "microstructure": {"file": "0.npy"},
                    "phases": {0: "void", 1: SOLID},
                    "plane": "strain",
                },
                loading=IN_PLANE,
            ),
            "no solid spans the cell",
        ),
        (measured("plastic", rate_dependent=True), "cannot follow rate-dependent"),
        (measured("viscoelastic"), "say so in `data`"),
        (measured("paper_hyperelastic", plane="stress"), "plane stress"),
        (sees("stiffness", samples={"train": 1, "test": 1}), "training needs 2 images"),
        (sees("stiffness", cell=FOLDER, samples={}), r"3.npy has shape \(4, 5\)"),
        (sees("paper_cnn", cell=FOLDER, samples={}), "at least 16 pixels"),
        (sees("paper_cnn", tests=other(**CIRCLES | {"shape": [32, 32]})), "those of other differ"),
        (
            sees(
                "stiffness",
                cell={"microstructure": CIRCLES, "phases": {"rest": SOLID}},
                tests=other(shape=[2] * 3),
            ),
            "trains on 2-D images, and other has",
        ),
    ],
)
def test_refused(plan, study, message):
    with pytest.raises(InputError, match=message):
        plan(study)


@pytest.mark.parametrize(
    "study",
    [
        learns("hyperelastic", PLASTIC | {"yield_stress": 1e6}),
        learns("hyperelastic", SOLID),
        learns("viscoelastic", VISCOUS),
        learns("recurrent", VISCOUS),
        learns("paper_plastic_3"),
        learns("plastic", cell=FLAT, loading=IN_PLANE | {"others": "free"}),
        sees("stiffness", tests=other(**CIRCLES | {"shape": [32, 32]})),
    ],
)
def test_accepted(plan, study):
    assert any(task.stage == "train" for task in plan(study).pending)


def test_a_stored_data_set_is_judged_by_what_it_holds(plan, here):
    shutil.copy(Path(__file__).parent / "version1/paths.h5", here / "config/elastic.h5")
    with pytest.raises(InputError, match="needs rate-dependent"):
        plan({"data": {"file": "elastic.h5"}, "models": {"m": {"type": "viscoelastic"}}})


def test_one_measured_curve_takes_a_model_once_it_is_gathered(plan, here):
    study = {"data": {"paths": "lab.csv"}}
    run_here(here, "gather", a=study)
    pending = plan(study | {"models": {"m": {"type": "plastic"}}}).pending
    assert [task.stage for task in pending] == ["train", "evaluate", "metrics", "report"]
