"""Generated paths, against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvefactory import loading
from rvefactory.config.loading import Loading, unlike
from rvefactory.config.reading import validate
from rvefactory.loading.path import from_rest

seeds = st.integers(0, 2**32)
NAN = np.nan


def path(settings, seed=0):
    return loading.build(validate(Loading, settings), np.random.default_rng(seed))


def moves(rows):
    return np.diff(from_rest(rows), axis=0)


@given(seeds)
def test_the_default_walk_is_the_papers(seed):
    walk = path({}, seed)
    corners = walk.strain[9::10]
    amplitudes = np.abs(moves(corners))
    assert ((amplitudes[:, :3] >= 0.01) & (amplitudes[:, :3] <= 0.015)).all()
    assert not walk.strain[:, 3:].any()
    norms = np.linalg.norm(corners, axis=1)
    assert norms[-1] >= 0.05 > norms[:-1].max()
    assert walk.time[9::10] == pytest.approx(np.arange(1, len(corners) + 1))
    assert walk.stress is None


def test_walks_have_no_drift_and_about_seven_steps_in_any_dimension():
    for components in ("normal", "all"):
        walks = [path({"increments": 1, "components": components}, seed) for seed in range(400)]
        assert np.mean([len(walk.time) for walk in walks]) == pytest.approx(6.7, abs=0.7)
        signs = np.concatenate([np.sign(moves(walk.strain)[:, :3]) for walk in walks])
        assert signs.mean() == pytest.approx(0, abs=3 / np.sqrt(signs.size))


def test_rates_are_the_largest_of_three_log_uniform_draws():
    walks = [path({"rate": [1e-4, 1], "increments": 1}, seed) for seed in range(200)]
    rates = np.concatenate([np.abs(moves(w.strain)).max(axis=1) / moves(w.time) for w in walks])
    share = np.log10(rates) / 4 + 1
    assert share.min() >= 0
    assert share.max() <= 1
    assert np.median(share) == pytest.approx(0.5 ** (1 / 3), abs=0.02)


@given(seeds)
def test_increments_vary_in_size_along_the_same_steps(seed):
    coarse, fine = path({"increments": 1}, seed), path({"increments": 25}, seed)
    assert np.array_equal(fine.strain[24::25], coarse.strain)
    sizes = moves(fine.time).reshape(-1, 25)
    assert (np.ptp(np.log(sizes), axis=1) > 0.3).all()
    assert (np.ptp(np.log(sizes), axis=1) <= np.log(4) + 1e-9).all()


@given(seeds, st.sampled_from(["random_walk", "smooth", "proportional", "cyclic", "relaxation"]))
def test_a_limit_for_each_component_is_reached_and_never_passed(seed, kind):
    limit = {"xx": 0.01, "yy": 0.04, "yz": 0.02}
    result = path({"type": kind, "limit": limit, "rate": [1e-3, 1e-1]}, seed)
    reach = np.linalg.norm(result.strain[:, [0, 1, 5]] / list(limit.values()), axis=1)
    assert reach.max() == pytest.approx(1)
    assert not result.strain[:, 2:5].any()
    assert (moves(result.time) > 0).all()


def test_a_smooth_path_has_no_corners():
    def sharpest_turn(kind):
        steps = moves(path({"type": kind, "increments": 400, "components": "all"}).strain)
        steps /= np.linalg.norm(steps, axis=1, keepdims=True)
        return np.linalg.norm(np.diff(steps, axis=0), axis=1).max()

    assert sharpest_turn("smooth") < 0.1 < sharpest_turn("random_walk")


def test_uniaxial_tension():
    result = path({"type": "proportional", "strain": {"xx": 0.05}, "others": "free", "rate": 0.01})
    np.testing.assert_array_equal(result.strain[-1], [0.05, 0, 0, 0, 0, 0])
    np.testing.assert_array_equal(result.stress[-1], [NAN, 0, 0, 0, 0, 0])
    assert result.strain[:, 0] == pytest.approx(0.01 * result.time)


def test_cycles_end_at_rest():
    settings = {"type": "cyclic", "stress": {"xy": 10}, "ratio": -0.5, "increments": 3}
    result = path(settings)
    assert result.stress[2::3, 3].tolist() == [10, -5, 10, -5, 0]
    assert not result.strain.any()


def test_relaxation_holds_the_strain_exactly():
    result = path({"type": "relaxation", "hold": 100, "increments": 4})
    assert (result.strain[3:] == result.strain[3]).all()
    assert result.time[3:] == pytest.approx([1, 1.1, 2, 11, 101])


def test_creep_holds_the_stress():
    result = path({"type": "creep", "stress": {"yy": 20}, "scale": [0.5, 0.6], "increments": 4})
    assert 10 <= result.stress[3, 1] <= 12
    assert (result.stress[3:, 1] == result.stress[3, 1]).all()
    assert np.isnan(result.stress[:, [0, 2, 3, 4, 5]]).all()


def test_a_walk_under_constant_stress():
    result = path({"stress": {"zz": -5}})
    assert (result.stress[9:, 2] == -5).all()
    assert result.stress[:10, 2] == pytest.approx(-5 * result.time[:10])
    assert not result.strain[:, 2].any()


def test_a_mix_follows_its_weights(tmp_path):
    (tmp_path / "a.csv").write_text("eps_xx\n0.01\n")
    mix = [{"file": tmp_path / "a.csv", "weight": 3}, {"type": "proportional"}]
    lengths = [len(path(mix, seed).time) for seed in range(200)]
    assert set(lengths) == {1, 40}
    assert lengths.count(1) == pytest.approx(150, abs=18)


@given(seeds, st.integers(1, 7))
def test_refining_keeps_the_rows_and_cuts_evenly(seed, factor):
    coarse = path({"stress": {"zz": 3}}, seed)
    fine = loading.refine(coarse, factor)
    np.testing.assert_array_equal(fine.stress[factor - 1 :: factor], coarse.stress)
    assert moves(fine.strain) == pytest.approx(np.repeat(moves(coarse.strain), factor, 0) / factor)


def test_unlike_paths_keep_the_components_and_extend_the_range():
    rng = np.random.default_rng(0)
    for name, kind in unlike(validate(Loading, {"limit": {"xx": 0.01, "xy": 0.01}})).items():
        strain = loading.build(kind, rng).strain
        assert strain.any(axis=0).tolist() == [True, False, False, True, False, False]
        reach = 0.015 if name == "extended" else 0.01
        assert np.linalg.norm(strain, axis=1).max() == pytest.approx(reach)
