"""Data sets from textbook material laws, written without the product's own."""

import numpy as np
import torch
from pydantic import TypeAdapter

from rvefactory import loading
from rvefactory.config.loading import Loading
from rvefactory.config.models import ModelSettings
from rvefactory.results import Response
from rvefactory.store.datasets import PathSet
from rvefactory.surrogates import paths
from rvefactory.surrogates.training import Run

BULK, SHEAR, YOUNG = 10_000.0, 3000 / 2.9, 3000.0
ONE = np.array([1.0, 1, 1, 0, 0, 0])
TWICE_SHEAR = 2 - ONE
STIFFNESS = (BULK - 2 * SHEAR / 3) * np.outer(ONE, ONE) + SHEAR * np.diag(1 + ONE)


def deviator(tensor):
    return tensor - (tensor @ ONE / 3)[..., None] * ONE


def steps(values):
    return np.diff(values, axis=0, prepend=0 * values[:1])


def elastic(path):
    return (path.strain * TWICE_SHEAR) @ STIFFNESS, 0 * path.time


def neo_hookean(path):
    tensors = path.strain[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
    left = torch.linalg.matrix_exp(torch.tensor(2 * tensors)).numpy()
    left = left[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    volume = np.exp(path.strain @ ONE)[:, None]
    return SHEAR * volume ** (-5 / 3) * deviator(left) + BULK * (volume - 1) * ONE, 0 * path.time


def prony(path):
    """The hereditary integral of E(t) / E(0) = 0.4 + 0.6 exp(-t / 2), over straight pieces."""
    end, duration = path.time, steps(path.time)
    age = np.maximum(end[:, None] - end, 0)
    kernel = np.tril(0.4 + 0.6 * np.exp(-age / 2) * -np.expm1(-duration / 2) * 2 / duration)
    return (kernel @ steps(path.strain) * TWICE_SHEAR) @ STIFFNESS, 0 * path.time


def j2(path, strengths=(50.0,), substeps=8):
    """Equal shares of von Mises materials side by side, by radial return; hardening 1000."""
    strength = np.array(strengths)
    stress, work, rows = np.zeros((len(strength), 6)), 0.0, []
    for increment in steps(path.strain):
        for _ in range(substeps):
            stress = stress + 2 * SHEAR * deviator(increment) / substeps
            mises = np.sqrt(1.5 * stress**2 @ TWICE_SHEAR) + 1e-30
            slip = np.maximum(mises - strength, 0) / (3 * SHEAR + 1000)
            stress = stress * (1 - 3 * SHEAR * slip / mises)[:, None]
            work += np.mean((strength + 500 * slip) * slip)
            strength = strength + 1000 * slip
        rows.append([*stress.mean(axis=0), work])
    rows = np.array(rows)
    return rows[:, :6] + BULK * (path.strain @ ONE)[:, None] * ONE, rows[:, 6]


def data_set(law, count, seed=0, plane=None, **settings):
    settings = TypeAdapter(Loading).validate_python({"increments": 4, **settings})
    walks = []
    for index in range(count):
        path = loading.build(settings, np.random.default_rng([seed, index]))
        stress, work = law(path)
        walks.append(Response(path.time, path.strain, stress, work, 0 * work))
    kinematics = "finite" if law is neo_hookean else "small"
    times = (2.0,) if law is prony else ()
    cell = {"law": "textbook"}
    return PathSet(walks, STIFFNESS, YOUNG, kinematics, law is prony, times, plane, cell=cell)


def model_settings(**settings):
    return TypeAdapter(ModelSettings).validate_python(settings)


def trained(data, **settings):
    run = Run(torch.device("cpu"))
    run.reseed()
    return paths.train(model_settings(**settings), data, run)
