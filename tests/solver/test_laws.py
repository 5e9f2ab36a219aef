"""Closed forms on a homogeneous cell."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.linalg import expm
from scipy.optimize import brentq
from solver.cells import (
    BULK,
    CORNERS,
    ELASTIC,
    ENGINEERING,
    FIELD,
    J2,
    POISSON,
    PRONY,
    SHEAR,
    TERMS,
    YOUNG,
    block,
    error,
    gradient_path,
    hooke,
    path,
    uniaxial,
)

from rvefactory import api
from rvefactory.errors import InputError
from rvefactory.loading import LoadPath
from rvefactory.tensors.scalar import inverse_cbrt

FIBRE = {"law": "orthotropic", "e1": 230.0, "e2": 15.0, "e3": 20.0, "nu12": 0.2, "nu13": 0.25}
FIBRE |= {"nu23": 0.3, "g12": 24.0, "g13": 18.0, "g23": 6.0}
strains = st.lists(st.floats(-0.2, 0.2), min_size=6, max_size=6).map(np.array)


def matrix(components):
    return np.asarray(components)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


@pytest.mark.parametrize("element", ["bbar", "full"])
@pytest.mark.parametrize("law", ["elastic", "neo_hookean"])
def test_hookes_law_at_small_strain(law, element):
    response = api.simulate(block(ELASTIC | {"law": law}, element=element), path())
    assert error(response.stress, hooke(response.strain)) < 1e-12
    assert not response.dissipation.any()


def test_elastic_at_finite_strain_is_linear_in_log_strain():
    response = api.simulate(block(ELASTIC, kinematics="finite"), path(CORNERS[:1], 20))
    assert error(response.stress, hooke(response.strain)) < 1e-6


def test_simple_shear_converges_to_the_jaumann_solution():
    errors = []
    for count in (100, 400):
        amounts = np.linspace(0, 1, count + 1)[1:]
        sheared = gradient_path([[[1, amount, 0], [0, 1, 0], [0, 0, 1]] for amount in amounts])
        stress = api.simulate(block(ELASTIC, kinematics="finite"), sheared).stress
        expected = SHEAR * np.column_stack([1 - np.cos(amounts), np.sin(amounts)])
        errors.append(error(stress[:, [0, 3]], expected))
    assert errors[1] < 2e-4
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.05)  # first order in the turn


@given(strains)
def test_neo_hookean(strain):
    cell = block(ELASTIC | {"law": "neo_hookean"}, kinematics="finite")
    left, volume = expm(2 * matrix(strain)), np.exp(strain[:3].sum())
    deviator = SHEAR * volume ** (-5 / 3) * (left - np.trace(left) / 3 * np.eye(3))
    expected = deviator + BULK * (volume - 1) * np.eye(3)
    assert matrix(api.simulate(cell, [strain]).stress[0]) == pytest.approx(expected, abs=1e-8)


def test_inverse_cube_root():
    values = np.geomspace(1e-2, 1e2, 101)
    assert inverse_cbrt(values) == pytest.approx(1 / np.cbrt(values), rel=1e-15)


@pytest.mark.parametrize(("kinematics", "allowed"), [("small", 1e-12), ("finite", 1e-4)])
def test_prony_ramp_and_hold(kinematics, allowed):
    ramp, corner = 0.5, np.array(CORNERS[0])
    response = api.simulate(
        block(PRONY, kinematics=kinematics), path([corner] * 2, 5, times=[ramp, 20])
    )

    def spring(time, tau):
        return tau / ramp * -np.expm1(-min(time, ramp) / tau) * np.exp(-max(time - ramp, 0) / tau)

    shares = [
        0.25 * min(time / ramp, 1) + sum(0.25 * spring(time, term["tau"]) for term in TERMS)
        for time in response.time
    ]
    assert error(response.stress, np.outer(shares, hooke(corner))) < allowed
    assert not response.plastic_work.any()
    if kinematics == "small":
        rates = [lambda t, tau=term["tau"]: 0.25 * spring(t, tau) ** 2 / tau for term in TERMS]
        loss = sum(quad(rate, 0, 20, points=[ramp])[0] for rate in rates)
        assert response.viscous_loss[-1] == pytest.approx(loss * hooke(corner) @ corner, rel=1e-7)


def test_prony_relaxes_a_heterogeneous_cell_by_the_series():
    cell = block(PRONY | FIELD, (6, 6, 6))
    times, corner = np.array([0, 0.05, 0.3, 2, 15]), np.array(CORNERS[1])
    response = api.simulate(cell, LoadPath(times, np.tile(corner, (5, 1))))
    series = 1 - sum(term["g"] * (1 - np.exp(-times / term["tau"])) for term in TERMS)
    instantaneous = api.stiffness(cell).matrix @ (ENGINEERING * corner)
    assert error(response.stress, np.outer(series, instantaneous)) < 1e-5


CURVE = [[0, 50], [0.01, 70], [0.03, 80]]
HARDENING = {
    "linear": (J2, lambda p: 50 + 1000 * p),
    "none": (J2 | {"hardening": 0}, lambda p: 50),
    "voce": (
        J2 | {"voce": {"amount": 40, "rate": 90}},
        lambda p: 90 + 1000 * p - 40 * np.exp(-90 * p),
    ),
    "table": (
        ELASTIC | {"law": "j2", "yield_curve": CURVE},
        lambda p: np.interp(p, *np.transpose(CURVE)),
    ),
    "kinematic": (J2 | {"kinematic_hardening": 500}, lambda p: 50 + 1500 * p),
}


@pytest.mark.parametrize("kind", HARDENING)
def test_uniaxial_tension(kind):
    phase, strength = HARDENING[kind]
    response = api.simulate(block(phase), uniaxial([0.08]))
    strain = response.strain[:, 0]
    p = np.array(
        [
            brentq(lambda p, e=e: YOUNG * (e - p) - strength(p), 0, 1) if YOUNG * e > 50 else 0
            for e in strain
        ]
    )
    stress = YOUNG * (strain - p)
    assert error(response.stress, np.outer(stress, np.eye(6)[0])) < 1e-5
    assert error(response.strain[:, 1], -POISSON * stress / YOUNG - p / 2) < 1e-5
    assert (response.plastic_work[p == 0] == 0).all()
    curved = kind in ("voce", "table")  # the trapezoidal rule is exact on a straight line only
    work = quad(strength, 0, p[-1], points=[0.01, 0.03])[0]
    assert response.plastic_work[-1] == pytest.approx(work, rel=5e-3 if curved else 1e-5)


def test_j2_at_finite_strain_in_true_stress_and_log_strain():
    response = api.simulate(block(J2, kinematics="finite"), uniaxial([0.3], 60))
    strain = response.strain[:, 0]
    expected = np.minimum(YOUNG * strain, (50 + 1000 * strain) / (1 + 1000 / YOUNG))
    assert error(response.stress[:, 0], expected) < 2e-5


def test_kinematic_hardening_yields_early_in_reverse():
    phase = J2 | {"hardening": 0, "kinematic_hardening": 1000}
    stress = api.simulate(block(phase), uniaxial([0.05, -0.05], 5)).stress[:, 0]
    assert stress[[4, 9]] == pytest.approx([75, -75], rel=1e-5)
    assert stress[6] == pytest.approx(-25 - 750 * (0.04 - 100 / YOUNG), rel=1e-5)


def test_no_plastic_work_without_yield():
    corner = np.array(CORNERS[0])
    response = api.simulate(
        block(J2 | FIELD, (5, 5, 5)), path([corner / 30, corner, corner, 0.95 * corner], 2)
    )
    gained = np.diff(response.plastic_work, prepend=0)
    assert gained[3] > 0
    assert not gained[[0, 1, 4, 5]].any()
    assert (gained >= 0).all()


def test_orthotropic_constants_turn_with_the_orientation():
    aligned = api.stiffness(block(FIBRE)).constants()
    names = ["young_x", "young_y", "young_z", "poisson_xy", "poisson_xz", "poisson_yz"]
    names += ["shear_xy", "shear_xz", "shear_yz"]
    assert [aligned[name] for name in names] == pytest.approx(list(FIBRE.values())[1:])

    c, s = np.cos(np.pi / 6), np.sin(np.pi / 6)
    off_axis = 1 / (c**4 / 230 + s**4 / 15 + (1 / 24 - 0.4 / 230) * (c * s) ** 2)
    for shape, boundary in [((2, 2, 2), "periodic"), ((2, 2, 2), "confined"), ((2, 2), "periodic")]:
        turned = api.stiffness(block(FIBRE | {"orientation": [30, 0, 0]}, shape, boundary=boundary))
        assert turned.constants()["young_x"] == pytest.approx(off_axis)
        assert turned.matrix[0, len(shape)] > 0  # fibres between +x and +y


def test_orthotropic_at_finite_strain_starts_like_small_strain():
    phase, tiny = FIBRE | {"orientation": [30, 40, 50]}, path(np.array(CORNERS) * 1e-4)
    finite, small = (api.simulate(block(phase, kinematics=k), tiny) for k in ("finite", "small"))
    assert error(finite.stress, small.stress) < 1e-5


def test_grains_of_a_cubic_crystal_lie_between_the_bounds(tmp_path):
    from scipy.spatial.transform import Rotation

    cubic = dict.fromkeys(FIBRE, 0.42) | dict.fromkeys(["e1", "e2", "e3"], 66.7)
    cubic |= dict.fromkeys(["g12", "g13", "g23"], 75.4) | {"law": "orthotropic"}
    np.save(tmp_path / "angles.npy", Rotation.random(216, rng=0).as_euler("ZXZ", degrees=True))
    soft = 66.7 / 2.84
    for orientation in ("random", {"file": tmp_path / "angles.npy"}):
        cell = {"phases": {"rest": cubic | {"orientation": orientation}}, "boundary": "periodic"}
        found = api.stiffness(cell, np.arange(216).reshape(6, 6, 6))
        assert found.matrix[:3, :3].mean() == pytest.approx(66.7 / (3 - 6 * 0.42))
        assert 5 / (2 / soft + 3 / 75.4) < found.constants()["shear_xy"] < (2 * soft + 3 * 75.4) / 5


def test_a_rigid_turn_only_turns_the_stress():
    stretch, turn = expm(matrix(CORNERS[1])), np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    cell = block(J2 | FIELD, (4, 4, 4), kinematics="finite")
    before, after = map(matrix, api.simulate(cell, gradient_path([stretch, turn @ stretch])).stress)
    assert error(after, turn @ before @ turn.T) < 1e-5


def test_entries_have_voigts_numbers():
    entries = api.stiffness(block(FIBRE)).entries()
    assert [entries[name] for name in ("C44", "C55", "C66")] == pytest.approx([6, 18, 24])
    assert api.stiffness(block(FIBRE, (2, 2))).entries()["C66"] == pytest.approx(24)


def test_true_is_no_modulus():
    with pytest.raises(InputError, match="young cannot be true"):
        block(ELASTIC | {"young": True})
