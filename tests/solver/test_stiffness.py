"""Effective stiffness against published values, closed forms and its own symmetries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from solver.cells import (
    ELASTIC,
    ENGINEERING,
    YOUNG,
    ball,
    block,
    error,
    hooke,
    speckle,
    two_phase,
)

from rvefactory import api
from rvefactory.cell import mirrored
from rvefactory.connectivity import drop_islands


def elastic(young, poisson):
    return {"law": "elastic", "young": young, "poisson": poisson}


@pytest.mark.parametrize("element", ["bbar", "full"])
@pytest.mark.parametrize("section", [(1, 1), (2, 3)])
def test_laminate_has_the_backus_averages(element, section):
    labels = np.broadcast_to(np.repeat([0, 1, 2], [2, 3, 5])[:, None, None], (10, *section))
    phases = {0: elastic(100, 0.4), 1: elastic(25, 0.25), 2: elastic(50, 0.3)}
    found = api.stiffness({"phases": phases, "boundary": "periodic", "element": element}, labels)
    expected = [
        54.4605809129,
        24.3775933610,
        70.1939264055,
        30.6774428891,
        19.7582417582,
        16.2337662338,
    ]
    assert found.matrix[[0, 0, 1, 1, 5, 3], [0, 1, 1, 2, 5, 3]] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("diameter", "expected"), [(0.3, [0.8244, 0.0502, 0.7450]), (0.5, [0.6168, 0.0814, 0.4177])]
)
def test_slots_perforated_plate(diameter, expected):
    """T. Slot, Stress Analysis of Thick Perforated Plates, 1972, Table B.2."""
    found = api.stiffness(
        two_phase(ball((400, 400), diameter / 2), elastic(1, 0), "void")
    ).constants()
    assert [found["young_x"], 2 * found["shear_xy"]] == pytest.approx(expected[::2], rel=5e-3)
    assert found["poisson_xy"] == pytest.approx(expected[1], abs=1e-3)


def test_chfem(reference):
    cell = {
        "microstructure": {"file": reference / "chfem/100x100.raw", "raw": {"shape": [100, 100]}},
        "phases": {0: elastic(1, 0.3), 255: elastic(10, 0.1)},
        "boundary": "periodic",
        "plane": "strain",
        "element": "full",
    }
    found = api.stiffness(cell).matrix[[0, 0, 2], [0, 1, 2]]
    assert found == pytest.approx([1.510875, 0.634290, 0.444851], abs=2e-5)


def rock(file, **settings):
    phases = {0: elastic(1, 0.22), 255: "void"}
    return {"microstructure": {"file": file}, "phases": phases, "boundary": "periodic"} | settings


def test_berea_slice(reference):
    found = api.stiffness(rock(reference / "rock/berea_slice200.png"))
    assert found.matrix[0, 0] == pytest.approx(0.20, abs=0.005)
    assert found.porosity == pytest.approx(0.21346, abs=1e-5)
    assert found.islands > 10


def test_crate_composite(reference):
    """bessagroup/CRATE, example 7."""
    cell = {
        "microstructure": {"file": reference / "crate/example_7_60_60_60.npy"},
        "phases": {1: elastic(100, 0.3), 2: elastic(500, 0.19)},
        "boundary": "periodic",
    }
    assert api.stiffness(cell).matrix[:3, 0] == pytest.approx([172.37, 66.39, 66.71], rel=0.03)


@pytest.mark.parametrize("boundary", ["periodic", "confined"])
@pytest.mark.parametrize("element", ["bbar", "full"])
def test_homogeneous_plates(boundary, element):
    full = hooke(np.diag(1 / ENGINEERING))
    plane = np.ix_([0, 1, 3], [0, 1, 3])
    for kind, expected in [
        ("strain", full[plane]),
        ("stress", np.linalg.inv(np.linalg.inv(full)[plane])),
    ]:
        cell = block(ELASTIC, (3, 1), plane=kind, boundary=boundary, element=element)
        assert error(api.stiffness(cell).matrix, expected) < 1e-12
        assert api.stiffness(cell).constants()["young"] == pytest.approx(YOUNG)


@pytest.mark.parametrize("boundary", ["periodic", "confined"])
@pytest.mark.parametrize("shape", [(12, 10), (20, 18, 18)])
def test_a_cut_solid_has_no_stiffness_across_the_cut(shape, boundary):
    labels = np.zeros(shape, np.uint8)
    labels[3:8] = 1
    labels[5, 4] = 0 if len(shape) == 2 else np.arange(shape[2]) != 4
    found = api.stiffness(two_phase(labels, ELASTIC, "void", boundary=boundary))
    assert found.islands == 1
    assert not found.matrix[0].any()
    constants = found.constants()
    assert constants["young_y"] == pytest.approx(YOUNG * (1 - 5 / shape[0]), rel=1e-6)
    assert constants["young_x"] == constants["shear_xy"] == 0
    assert np.isnan(constants["poisson_xy"])


def test_nothing_but_pores_and_islands():
    for labels in (np.ones((6, 6), int), 1 - ball((8, 8))):
        assert not api.stiffness(two_phase(labels, ELASTIC, "void")).matrix.any()


def test_a_band_that_winds_diagonally_is_no_island():
    band = np.eye(6, dtype=bool)
    assert drop_islands(band, periodic=True)[0].sum() == 6
    band[2, 2] = False
    kept, islands = drop_islands(band, periodic=True)
    assert (kept.sum(), islands) == (0, 1)


shapes = st.lists(st.integers(1, 6), min_size=2, max_size=3).map(tuple)


@given(shapes, st.integers(0, 1000), st.sampled_from(["void", elastic(3e4, 0.2)]))
def test_shifting_and_transposing_change_nothing(shape, seed, inclusion):
    labels = speckle(shape, seed)
    moved = np.roll(labels, (1, 2), (0, 1)).swapaxes(0, 1)
    first, second = (api.stiffness(two_phase(each, ELASTIC, inclusion)) for each in (labels, moved))
    swap = [1, 0, 2] if len(shape) == 2 else [1, 0, 2, 3, 5, 4]
    assert second.matrix[np.ix_(swap, swap)] == pytest.approx(first.matrix, abs=1e-6 * YOUNG)
    assert first.islands == second.islands


@given(shapes, st.integers(0, 1000), st.sampled_from(["void", elastic(3e4, 0.2)]))
def test_confined_equals_periodic_on_mirror_images(shape, seed, inclusion):
    cell = two_phase(speckle(shape, seed), ELASTIC, inclusion, boundary="confined")
    expected = api.stiffness(mirrored(cell)).matrix
    assert api.stiffness(cell).matrix == pytest.approx(expected, abs=1e-5 * YOUNG)


@pytest.mark.parametrize(
    ("poisson", "inclusion"),
    [(0.3, elastic(10, 0.3)), (0.3, "void"), (0.499, "void"), (0.499, elastic(1e4, 0.3))],
)
def test_a_large_cell_is_converged_by_default(poisson, inclusion):
    labels = np.kron(speckle((6, 6, 6), share=0.2), np.ones((3, 3, 3), int))
    default, tight = (
        api.stiffness(two_phase(labels, elastic(1, poisson), inclusion, **settings)).matrix
        for settings in ({}, {"tolerance": 1e-8})
    )
    assert error(default, tight) < 1e-4
    assert default.diagonal() == pytest.approx(tight.diagonal(), rel=1e-4)


def test_long_voxels_stand_for_several_short_ones():
    labels = np.kron(speckle((4, 4)), np.ones((16, 16), int))
    long = two_phase(
        labels, ELASTIC, elastic(9000, 0.3), microstructure={"shape": [64, 64], "spacing": [2, 1]}
    )
    short = two_phase(np.repeat(labels, 2, axis=0), ELASTIC, elastic(9000, 0.3))
    assert error(api.stiffness(long).matrix, api.stiffness(short).matrix) < 5e-4
