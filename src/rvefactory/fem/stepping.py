"""A cell that is driven one increment at a time."""

import numpy as np

from rvefactory.fem.equilibrium import Equilibrium, Macro, NotConverged
from rvefactory.fem.voxel import cholesky
from rvefactory.fem.voxel.assembly import Assembly
from rvefactory.fem.voxel.elasticity import Elasticity
from rvefactory.tensors.components import ENGINEERING

CUT_BACKS = 8
"""How many times an increment may be halved."""
STRAIN_DRIVEN = np.full(6, np.nan)


class Stepper:
    """`trial` solves an increment from the committed state, and `commit` makes it that state.

    Strains are total, with six tensor components. `stress` is NaN where strain is prescribed.
    """

    def __init__(self, elasticity: Elasticity) -> None:
        cell = elasticity.cell
        self.elasticity, self.rate_dependent = elasticity, cell.settings.rate_dependent
        # A small cell's elastic solutions cost little. They pick the preconditioner and give
        # the first guess wherever the path turns.
        small = cholesky.affordable(cell)
        self.fluctuations = elasticity.solve()[1] if small else None
        self.assembly = Assembly(cell, elasticity.grid, cell.settings.kinematics)
        self._equilibrium: Equilibrium | None = None
        self._unload()

    def _unload(self) -> None:
        self.state = self._tried = Macro(np.zeros(6), np.zeros(6))
        self._last_strain, self._last_step = np.zeros(6), np.zeros_like(self.assembly.step)
        self._last_stress = np.zeros(6)
        self.iterations = 0
        if self._equilibrium:
            self._equilibrium.method.forget()

    def reset(self) -> None:
        """Return to the virgin, unloaded cell."""
        if self.state.strain_peak:
            self.assembly.reset()
        self._unload()

    def trial(
        self, strain: np.ndarray, dt: float = 1.0, stress: np.ndarray = STRAIN_DRIVEN
    ) -> Macro:
        """Raises `NotConverged`, and leaves the committed state as it was."""
        free = np.flatnonzero(~np.isnan(stress))
        if self._equilibrium is None or free.tolist() != self._equilibrium.free.tolist():
            self._equilibrium = Equilibrium(self.elasticity, self.assembly, free)
        equilibrium = self._equilibrium
        equilibrium.iterations = 0
        try:
            guess, turns = self._predict(strain, stress, free)
            if turns:  # the pairs describe plastic flow that has now stopped
                equilibrium.method.forget()
            self._tried = equilibrium.solve(self.state, guess, stress, dt)
        except NotConverged:
            equilibrium.method.forget()
            raise
        finally:
            self.iterations += equilibrium.iterations
        return self._tried

    def commit(self) -> None:
        """Accept the last trial, which must have converged."""
        self.assembly.commit()
        self._last_step[:] = self.assembly.step
        self._last_strain = self._tried.strain - self.state.strain
        self._last_stress = self._tried.stress - self.state.stress
        self.state = self._tried

    def advance(
        self, strain: np.ndarray, dt: float, stress: np.ndarray, cuts: int = CUT_BACKS
    ) -> None:
        """Solve and commit an increment, in halves if it does not converge whole."""
        still = (strain == self.state.strain).all() and np.isnan(stress).all()
        if still and not (self.rate_dependent and dt):
            return
        try:
            self.trial(strain, dt, stress)
            self.commit()
            return
        except NotConverged:
            if not cuts:
                raise
        half = (strain + self.state.strain) / 2, dt / 2, (stress + self.state.stress) / 2
        self.advance(*half, cuts - 1)
        self.advance(strain, dt / 2, stress, cuts - 1)

    def save(self) -> tuple:
        """A copy of the committed state, so that one stepper can serve many material points."""
        return self.state, self._last_strain, self._last_stress, [a.copy() for a in self._arrays()]

    def restore(self, saved: tuple) -> None:
        self.state, self._last_strain, self._last_stress, arrays = saved
        for array, values in zip(self._arrays(), arrays, strict=True):
            array[:] = values

    def _arrays(self) -> list[np.ndarray]:
        return [self._last_step, *self.assembly.history()]

    def _predict(
        self, strain: np.ndarray, stress: np.ndarray, free: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        """Repeat the last increment as far as the load keeps its direction; the rest is elastic.

        Sets the fluctuation's step. Returns the strain with its free components guessed, and
        whether the load turns back.
        """
        change = strain - self.state.strain
        load, last = change.copy(), self._last_strain.copy()
        if free.size:
            load[free] = (stress - self.state.stress)[free] / self.elasticity.softest
            last[free] = self._last_stress[free] / self.elasticity.softest
        along, squared = load @ last, last @ last
        repeat = along / squared if along > 0.7 * (squared * (load @ load)) ** 0.5 else 0.0
        change[free] = repeat * self._last_strain[free]
        np.multiply(self._last_step, repeat, out=self.assembly.step)
        rest = change - repeat * self._last_strain
        if self.fluctuations is not None and rest @ rest > 1e-12 * (change @ change):
            self.assembly.step += (ENGINEERING * rest)[
                self.elasticity.cell.components
            ] @ self.fluctuations
        return np.where(np.isnan(stress), strain, self.state.strain + change), along < 0
