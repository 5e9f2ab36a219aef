"""Whether an increment is short enough for `step_tolerance`.

The error of stepping comes from the inelastic part of an increment's stress, C : d strain - d
stress, with C the cell's initial stiffness. Where that part is small, the increment is taken as it
is. Elsewhere it is solved again in two halves, whose difference from it measures their own error.
"""

import math
from functools import cached_property

import numpy as np

from rvefactory.fem.equilibrium import Macro
from rvefactory.fem.stepping import Stepper
from rvefactory.laws.base import LawFile
from rvefactory.tensors.arrays import DEVIATOR
from rvefactory.tensors.components import ENGINEERING


class StepError:
    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.settings = stepper, stepper.space.cell.settings
        self.tolerance = self.settings.step_tolerance or 0.0
        self._kept = np.isin(range(6), stepper.space.cell.components)
        self._exact = all(law.exact for law in self.settings.laws)
        self._radial = all(law.exact or law.radial for law in self.settings.laws)
        self._foreign = any(isinstance(law.law, LawFile) for law in self.settings.laws)

    def is_fine(self, new: Macro) -> bool:
        """Can the increment from the committed state be taken without solving its halves?"""
        stepper, old, earlier = self.stepper, self.stepper.state, self.stepper.previous
        if not (self.tolerance and stepper.has_memory):
            return True
        peak, allowed = new.stress_peak, self.tolerance * new.stress_peak
        if self._turning(old, new) > 4 * allowed:
            return False
        if self._foreign and _largest(new.stress - old.stress) > peak / 3:
            return False  # in a leap, a law's own iteration may fail without saying so
        if self._is_small(old, new):
            return True
        inelastic, length, last = (
            self._inelastic(old, new),
            _distance(old, new),
            _distance(earlier, old),
        )
        if stepper.rate_dependent:
            length, last = new.time - old.time, old.time - earlier.time
        # Steady flow, in which each increment repeats the last, has no error.
        unsteady = inelastic * last - self._inelastic(earlier, old) * length
        return _largest(unsteady) < self.tolerance * _largest(inelastic) * last

    def halves_agree(self, old: Macro, middle: Macro, new: Macro, whole: Macro) -> bool:
        """Errors add up for as long as the material remembers, which is about until the inelastic
        parts have added up to the peak stress. So an increment gets that share of the tolerance.
        """
        if new.buckled > old.buckled:
            return True
        peak = new.stress_peak or 1.0
        size, second = (_largest(self._inelastic(start, new)) for start in (old, middle))
        if second > 0.8 * size and not self._is_small(middle, new):
            return False  # the first half was elastic, so the second only repeats the whole
        strain_error = _largest(new.strain - whole.strain) / (new.strain_peak or 1.0)
        error = max(_largest(new.stress - whole.stress) / peak, strain_error)
        share = 0.7 * (size + self._turning(old, new)) / peak
        allowed = self.tolerance * min(max(share, 3 * self.tolerance), 0.25)
        return error <= max(allowed, 3 * self.settings.tolerance)

    def softening(self, old: Macro, new: Macro) -> float:
        """The share of its initial stiffness that the cell lacks in an increment."""
        strain = (new.strain - old.strain) * ENGINEERING
        elastic = strain @ self._stiffness @ strain
        return 1 - strain @ (new.stress - old.stress) / elastic if elastic > 0 else 0.0

    @cached_property
    def _stiffness(self) -> np.ndarray:
        matrix = np.zeros((6, 6))
        matrix[np.ix_(self._kept, self._kept)] = self.stepper.elasticity.estimate
        return matrix

    def _inelastic(self, old: Macro, new: Macro) -> np.ndarray:
        elastic = self._stiffness @ ((new.strain - old.strain) * ENGINEERING)
        return elastic - (new.stress - old.stress) * self._kept

    def _is_small(self, old: Macro, new: Macro) -> bool:
        """Backward Euler, the least accurate rule that a law is likely to use, strays over a whole
        path by up to half of one increment's inelastic part. Radial return strays by a quarter, and
        only as far as the stress moves across the flow. A rule that is exact at a constant strain
        rate errs by the square of that part, since the strain at a point does not keep its rate.
        """
        inelastic, peak = self._inelastic(old, new), new.stress_peak
        size, small = _largest(inelastic), (4 if self._radial else 2) * self.tolerance * peak
        if size <= small:
            return True
        if not self._radial or size**2 > 10 * self.tolerance * peak**2:
            return False
        flow, move = DEVIATOR @ inelastic, DEVIATOR @ (new.stress - old.stress)
        weighted = flow * ENGINEERING
        across = move - (weighted @ move) / (weighted @ flow or 1.0) * flow
        return self._exact or _largest(across) <= 0.6 * small

    def _turning(self, old: Macro, new: Macro) -> float:
        """At finite strain, how much stress the increment may turn or stretch with the material."""
        return _distance(old, new) * _largest(new.stress) if self.stepper.assembly.finite else 0.0


def _largest(components: np.ndarray) -> float:
    return max(map(abs, components.tolist()))


def _distance(old: Macro, new: Macro) -> float:
    return math.dist(old.strain.tolist(), new.strain.tolist())
