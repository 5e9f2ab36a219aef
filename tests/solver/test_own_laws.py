"""Laws that users write, and the ways in which they could go wrong unnoticed."""

import numpy as np
import pytest
from solver.cells import AS_GIVEN, SHEAR, YOUNG, block, error, gradient_path, hooke, path

from rvefactory import api
from rvefactory.errors import InputError, SolverError
from rvefactory.fem import CellSolver
from rvefactory.loading import LoadPath

SOURCE = """
from rvefactory.laws import *

class Halved(Elastic):
    def update(self, motion, state):
        stress = state[0] + self.elastic_stress(motion.increment) / 2
        return Update(stress, (stress,))

class Saturating(Isotropic):
    '''Solves s + s^3 / 100 = trial for the shear stress s, in three steps of Newton.'''
    def initial_state(self):
        return (ZERO, 0.0)
    def update(self, motion, state):
        trial = state[0] + self.elastic_stress(motion.increment)
        s, target = state[1], trial[0, 1]
        for _ in range(3):
            s = s - (s + s**3 / 100 - target) / (1 + 3 * s**2 / 100)
        stress = trial + Tensor.from_components([0, 0, 0, s - target, 0, 0])
        residual = s + s**3 / 100 - target
        return Update(stress, (trial, s), converged=(residual < 1e-6) & (residual > -1e-6))

class Hopeless(Elastic):
    def update(self, motion, state):
        return Update(state[0], state, converged=motion.dt < 0)

class Remembering(Isotropic):
    '''Its stress shows the entries of a tensor that it stored an increment ago.'''
    def initial_state(self):
        return (ZERO, Fixed(IDENTITY), [0.0, 0.0])
    def update(self, motion, state):
        old, fixed, numbers = state
        shown = Tensor.from_components([old[0, 1], old[1, 0], numbers[1], fixed[0, 1], 0, 0])
        skew = Tensor(lambda i, j: {(0, 1): 3.0, (1, 0): -5.0}.get((i, j), 0.0))
        stretched = Tensor.from_components([2, 1, 1, 0, 0, 0])
        new = (skew, stretched, [0.0, 2 ** motion.dt])
        return Update(self.elastic_stress(motion.stretch - IDENTITY) / 2 + shown, new)

class Lopsided(Isotropic):
    def update(self, motion, state):
        return Update(self.young * (motion.stretch - IDENTITY) @ Tensor.from_components(range(6)))

class StVenant(Isotropic):
    def update(self, motion, state):
        f = motion.gradient
        return Update(f @ self.elastic_stress((f.T @ f - IDENTITY) / 2) @ f.T / det(f))

class Maxwell(Elastic):
    def update(self, motion, state):
        stress = exp(-motion.dt) * state[0] + self.elastic_stress(motion.increment)
        return Update(stress, (stress,))
"""
SMALL = np.array([[1e-3, 0, 0, 2e-4, 0, 0]])


@pytest.fixture
def law(tmp_path):
    (tmp_path / "own.py").write_text(SOURCE)
    return lambda name: {"law": f"{tmp_path}/own.py:{name}", "young": YOUNG, "poisson": 0.3}


@pytest.mark.parametrize("kinematics", ["small", "finite"])
def test_a_law_that_extends_an_elastic_one_runs_its_own_update(law, kinematics):
    cell = block(law("Halved"), kinematics=kinematics)
    assert error(api.simulate(cell, SMALL).stress, hooke(SMALL) / 2) < 1e-5
    assert api.stiffness(cell).constants()["young_x"] == pytest.approx(YOUNG / 2)


def test_a_law_that_does_not_converge_gets_smaller_steps(law):
    cell = block(law("Saturating"), (1, 1, 1), **AS_GIVEN)
    stress = api.simulate(cell, [[0, 0, 0, 300 / (2 * SHEAR), 0, 0]]).stress[0, 3]
    assert stress + stress**3 / 100 == pytest.approx(300)


def test_a_law_that_never_converges_stops_the_path(law):
    with pytest.raises(SolverError, match="a law's own iteration did not converge"):
        api.simulate(block(law("Hopeless")), SMALL)


@pytest.mark.parametrize("kinematics", ["small", "finite"])
def test_every_kind_of_state_is_kept_whole(law, kinematics):
    cell = block(law("Remembering"), (1, 1, 1), kinematics=kinematics, **AS_GIVEN)
    stress = api.simulate(cell, LoadPath(np.array([3.0, 4]), np.zeros((2, 6)))).stress[1]
    assert stress == pytest.approx([3, -5, 8, 0, 0, 0])


def test_a_fixed_tensor_does_not_turn(law):
    cell = block(law("Remembering"), (1, 1, 1), kinematics="finite", **AS_GIVEN)
    strains = np.array([[0.2, -0.2, 0, 0, 0, 0], [0.2, -0.2, 0, 0.2, 0, 0]])
    turned, direct = api.simulate(cell, strains), api.simulate(cell, strains[1:])
    assert turned.stress[1, 3] == pytest.approx(direct.stress[0, 3])
    assert turned.stress[1, 0] != pytest.approx(3 + direct.stress[0, 0])  # the other one turns


def test_a_stress_that_is_not_symmetric_is_refused(law):
    with pytest.raises(InputError, match="stress that is not symmetric"):
        api.simulate(block(law("Lopsided")), SMALL)


def test_a_law_sees_the_deformation_gradient(law):
    f = np.array([[1.1, 0.2, 0], [0, 0.95, 0], [0, 0, 1]])
    cell = block(law("StVenant"), kinematics="finite")
    green = (f.T @ f - np.eye(3)) / 2
    second = 2 * SHEAR * green + 1.5 * SHEAR * np.trace(green) * np.eye(3)
    expected = (f @ second @ f.T / np.linalg.det(f))[[0, 1, 2, 0], [0, 1, 2, 1]]
    assert error(api.simulate(cell, gradient_path([f])).stress[0, :4], expected) < 1e-9


def test_a_law_that_reads_the_time_relaxes_without_saying_so(law):
    load = path([SMALL[0]] * 2, 1, times=[0, 2])
    stress = api.simulate(block(law("Maxwell")), load).stress
    assert error(stress[1], np.exp(-2) * hooke(SMALL[0])) < 1e-9


def test_an_edited_helper_module_is_read_again(tmp_path):
    (tmp_path / "own.py").write_text(
        "import share_of_stiffness\n" + SOURCE.replace(") / 2", ") * share_of_stiffness.VALUE", 1)
    )
    phase = {"law": f"{tmp_path}/own.py:Halved", "young": YOUNG, "poisson": 0.3}
    for share in (0.5, 0.7):
        (tmp_path / "share_of_stiffness.py").write_text(f"VALUE = {share}")
        assert error(api.simulate(block(phase), SMALL).stress, share * hooke(SMALL)) < 1e-9


def test_live_solvers_hold_no_communicators():
    cell = block({"law": "elastic", "young": 1, "poisson": 0}, (2, 2))
    solvers = [CellSolver(cell) for _ in range(2100)]
    assert [solver.stiffness().matrix[0, 0] for solver in solvers] == pytest.approx([1] * 2100)
