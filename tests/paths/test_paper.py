"""The networks of the composites paper."""

from pathlib import Path

import numpy as np
import pytest
import torch
from paths.materials import SHEAR, YOUNG, data_set, j2, neo_hookean, prony, steps, trained

from rvefactory.config.reading import read_settings
from rvefactory.config.study import Config
from rvefactory.errors import InputError
from rvefactory.loading import LoadPath
from rvefactory.results import Response
from rvefactory.surrogates.paths.metrics import summarise
from rvefactory.surrogates.paths.paper.training import (
    _database,
    _draw_classes,
    classification_accuracy,
)

pytestmark = pytest.mark.xdist_group("paper models")
QUICK = {"epochs": 100, "width": 32, "learning_rate": 3e-3}


@pytest.fixture(scope="module")
def plastic():
    return data_set(j2, 40), data_set(j2, 5, seed=1).walks


def error(model, walks):
    return summarise(model.network.predict(walks), [walk.stress for walk in walks])["path_error"]


@pytest.mark.parametrize(
    ("kind", "law", "limit"), [("hyperelastic", neo_hookean, 0.05), ("viscoelastic", prony, 0.3)]
)
def test_a_regression_follows_unseen_walks(kind, law, limit):
    train, test = (data_set(law, n, n, rate=[0.005, 0.02]) for n in (40, 5))
    assert error(trained(train, type=f"paper_{kind}", **QUICK), test.walks) < limit


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_plastic_model_classifies_and_follows_unseen_walks(number, plastic):
    train, test = plastic
    model = trained(train, type=f"paper_plastic_{number}", **QUICK)
    assert error(model, test) < 0.15
    assert classification_accuracy(model.network.members[0], test) > 0.8
    small = LoadPath(np.ones(1), np.array([[0.002, -0.002, 0.002, 0, 0, 0]]))
    np.testing.assert_allclose(model.network.predict([small])[0], j2(small)[0], atol=1e-9)


def test_model_two_recovers_the_plastic_strain_of_a_homogeneous_cell(plastic):
    (model,) = trained(plastic[0], type="paper_plastic_2", epochs=1).network.members
    path = LoadPath(
        np.arange(1.0, 9), np.outer(np.arange(1, 9), [0.005, -0.0025, -0.0025, 0, 0, 0])
    )
    stress, work = j2(path)
    inputs, yields, target = _database(model, Response(path.time, path.strain, stress, work, work))
    exact = np.maximum(3 * SHEAR * path.strain[:, 0] - 50, 0) / (3 * SHEAR + 1000)
    np.testing.assert_allclose(inputs[1:, 6], exact[:-1], atol=1e-12)
    np.testing.assert_allclose(target[:, 0], steps(exact), atol=1e-12)
    assert yields.tolist() == (exact > 0).tolist() and model.young == YOUNG


def test_classes_are_balanced_and_no_row_repeats():
    plastic = torch.arange(1000) % 10 > 0
    balanced, yielding = _draw_classes(plastic, 160)
    assert len(balanced.unique()) == len(yielding.unique()) == 160
    assert plastic[balanced].sum() == 80 and plastic[yielding].all()
    assert len(_draw_classes(plastic, None)[0]) == 200
    with pytest.raises(InputError, match="hold 100 elastic increments, and 150 are needed"):
        _draw_classes(plastic, 300)


def test_shear_is_refused():
    with pytest.raises(InputError, match="normal strains only"):
        trained(data_set(j2, 2, components="all"), type="paper_plastic_1")


def test_the_shipped_configs_hold_the_papers_settings():
    folder = Path(__file__).parents[2] / "config"
    paper = read_settings(Config, folder / "paper_composites.yaml").studies
    models = [model for study in paper.values() for model in study.models.values()]
    assert len({model.type for model in models}) == 5
    assert {(m.width, m.epochs, m.batch_size, m.learning_rate) for m in models} == {
        (100, 3000, 50, 1e-3)
    }
    targets = read_settings(Config, folder / "constitutive.yaml").studies
    assert targets["plastic"].cell == paper["plastic_modulus"].cell
