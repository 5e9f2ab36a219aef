"""What counts as outside the training range."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paths.materials import data_set, elastic, model_settings, steps
from typer.testing import CliRunner

from rvefactory.cli import app
from rvefactory.loading import LoadPath
from rvefactory.surrogates.flags import passed
from rvefactory.surrogates.paths import build
from rvefactory.surrogates.paths.facts import describe
from rvefactory.surrogates.paths.ranges import BOUNDS

XX, YY, ZZ, XY = np.eye(6)[:4]


def network_of(data, kind="recurrent", timed=False):
    """Untrained, since the range depends on the walks alone."""
    return build(model_settings(type=kind), describe(replace(data, rate_dependent=timed)))


def path_through(strains, time=None):
    time = np.arange(1.0, len(strains) + 1) if time is None else np.array(time, float)
    return LoadPath(time, np.array(strains))


def causes(network, strains, time=None):
    return passed(network.gauge.along(path_through(strains, time)), BOUNDS)


def of_ramps(*peaks):
    data = data_set(elastic, 1)
    paths = [path_through(np.outer(np.linspace(0.1, 1, 10), peak)) for peak in peaks]
    walks = [
        replace(data.walks[0], time=path.time, strain=path.strain, stress=elastic(path)[0])
        for path in paths
    ]
    return network_of(replace(data, walks=walks))


@pytest.fixture(scope="module")
def timed():
    """Its walks last 3 to 20, at rates near 0.01."""
    return network_of(data_set(elastic, 40, components="all", rate=[3e-3, 3e-2]), timed=True)


@pytest.mark.parametrize(
    "loading", [{}, {"components": "all"}, {"limit": {"xx": 0.002, "yy": 0.04, "xy": 0.03}}]
)
def test_unseen_walks_and_strains_up_to_the_limit_are_inside(loading):
    network = network_of(data_set(elastic, 100, **loading))
    unseen = data_set(elastic, 500, seed=1, **loading).walks
    assert sum(network.gauge.along(walk).max() > 1 for walk in unseen) <= 0.01 * len(unseen)
    limits = [0.002, 0.04, 0, 0.03, 0, 0] if "limit" in loading else 0.05 * unseen[0].strain.any(0)
    for strain in np.diag(limits)[np.flatnonzero(limits)]:
        assert causes(network, [strain]) == causes(network, [-strain]) == [""]
        assert "strain" in causes(network, [2 * strain])[0]


def test_a_long_hold_is_outside_but_not_a_short_one_or_a_wait_at_rest(timed):
    assert causes(timed, [0.01 * XX] * 3, [1, 10, 1000]) == ["", "", "time"]
    assert causes(timed, [0 * XX, 0.01 * XX], [1000, 1001]) == ["", ""]


def test_a_fast_step_is_outside_and_stays_so(timed):
    strains = np.outer([1, 2, 3], 0.002 * XX)
    assert causes(timed, strains, [1, 1.0001, 2]) == ["", "rate", "rate"]


def test_many_small_cycles_pass_the_path_length_only_where_there_is_memory():
    data, cycles = data_set(elastic, 30), [0.01 * XX, -0.01 * XX] * 100
    assert causes(network_of(data), cycles)[::199] == ["", "path length, turning"]
    without_memory = causes(network_of(data, "hyperelastic"), [*cycles, 0.2 * XX, 0 * XX])
    assert list(map(bool, without_memory)) == [False] * 200 + [True, False]


@pytest.mark.parametrize(
    ("trained", "inside", "outside"),
    [
        ([XX], XX, -0.1 * XX),
        ([XX], XX, 0.01 * XY),
        ([XX, XY], 0.9 * XY, 0.2 * (XX + XY)),
        ([XX + YY, -XX - YY], -XX - YY, 0.2 * (XX - YY)),
        ([s * (XX - 0.4 * (YY + ZZ)) for s in (1, -1)], 0.1 * XX - 0.04 * (YY + ZZ), 0.1 * XX),
    ],
)
def test_a_direction_that_no_walk_took_is_outside(trained, inside, outside):
    network = of_ramps(*0.05 * np.array(trained))
    assert causes(network, [0.05 * inside]) == [""]
    assert causes(network, [0.05 * outside]) == ["direction"]


def test_triaxial_tension_is_outside_many_uniaxial_tests_whose_sides_contract():
    rng = np.random.default_rng(0)
    tests = zip(rng.choice([-0.1, 0.1], 30), rng.uniform(0.2, 0.5, 30), strict=True)
    network = of_ramps(*(peak * (XX - poisson * (YY + ZZ)) for peak, poisson in tests))
    assert causes(network, [0.1 * XX - 0.03 * (YY + ZZ)]) == [""]
    assert causes(network, [0.01 * XX + 0.005 * (YY + ZZ)]) == ["direction"]


def test_unloading_is_outside_a_range_of_ramps():
    assert causes(of_ramps(0.05 * XX), [0.02 * XX, 0.01 * XX]) == ["", "turning"]


@given(st.integers(0, 2**32 - 1))
def test_update_keeps_the_same_tally_as_a_whole_path(timed, seed):
    rng = np.random.default_rng(seed)
    moves = rng.normal(0, 0.02, (4, 6)) * rng.integers(0, 2, (4, 1))
    path = LoadPath(rng.exponential(10, 4).cumsum(), moves.cumsum(axis=0))
    state = np.zeros((1, timed.state_size))
    for move, time_step, used in zip(moves, steps(path.time), timed.gauge.along(path), strict=True):
        state = timed.update(move[None], time_step, state)[2]
        np.testing.assert_allclose(timed.range_used(state)[0], used, atol=1e-12)
    assert timed.outside(state) == passed([used], BOUNDS)


def test_the_table_names_the_bound_and_keeps_file_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(__file__).parent / "version1/viscoelastic", "model")
    Path("=1+1.csv").write_text("time,eps_xx\n1,0.01\n2,0.01\n1e9,0.01\n")
    result = CliRunner().invoke(app, ["predict", "model", "./=1+1.csv", "./=1+1.csv"])
    table = pd.read_csv(io.StringIO(result.stdout), keep_default_na=False)
    assert set(table["path"]) == {"./=1+1.csv"}
    assert table["unlike_in"].tolist() == ["", "", "time"] * 2
    assert table["outside_range"].tolist() == [0, 0, 1] * 2
