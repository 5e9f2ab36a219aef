"""Whether an equilibrium is stable, and the way from an unstable one to a stable one.

It is stable if every small move d of the unknowns takes work: d . K d > 0, with K the tangent.
Conjugate gradients on K x = b test that without forming K. While all their directions have positive
curvature, they cannot shrink the part of b that lies along a mode of negative curvature. So they
either shrink a random b to well below what any one mode holds of it, or find such a direction.
"""

import math
from dataclasses import replace
from functools import cached_property
from itertools import count

import numpy as np

from rvefactory.cell import Material, mean_matrix
from rvefactory.fem.assembly import Assembly
from rvefactory.fem.discretisation import Discretisation
from rvefactory.fem.equilibrium import Equilibrium, Macro, NotConverged
from rvefactory.laws.linear import driven, elastic_matrix
from rvefactory.tensors.arrays import MANDEL, as_matrix

NUDGE = 1e-7
"""The largest move of a node, in elements, for a difference quotient."""
SHRINK = 3e-3
"""How far to shrink b, as a share of what a typical mode holds of it."""
PUSHES = 6
SHEARS = (0.0, 0.004, 0.016, 0.06, 0.25)
"""The engineering strains between which a law's tangent shear modulus is measured."""


class Stability:
    def __init__(self, space: Discretisation) -> None:
        self.space, self.ranks, self.cell = space, space.ranks, space.cell

    def may_buckle(self, state: Macro) -> bool:
        """A cell with pores may buckle under any load.

        Of those without, stiff layers in a soft solid buckle first: once the principal stresses
        differ by the solid's tangent shear modulus. Half of that is taken as safe. Pressure counts
        as far as the phases differ in their bulk moduli.
        """
        if self.cell.porous or abs(state.strain[:3].sum()) > 0.3:
            return bool(state.stress.any())
        principal = np.linalg.eigvalsh(as_matrix(state.stress))
        load = principal[2] - principal[0] + self._bulk_spread * abs(principal.mean())
        return not load < self._shear_modulus / 2

    @cached_property
    def _bulk_spread(self) -> float:
        bulks = [mean_matrix(material, None)[:3, :3].mean() for material in self.cell.materials]
        return 1 - min(bulks) / np.average(bulks, weights=self.cell.fractions)

    @cached_property
    def _shear_modulus(self) -> float:
        """The softest voxels of a random field lie apart, and its lowest quarter do not."""
        share = 0.0 if self.cell.settings.parameter_files else 0.25
        materials = [each.sample(200) if share else each for each in self.cell.materials]
        return float(np.min([np.quantile(_least_shear_modulus(m), share) for m in materials]))

    @cached_property
    def _random_force(self) -> np.ndarray:
        """K0 w for a rough w, with K0 the elastic stiffness of elements with random moduli.

        Each element's forces balance, so it holds nothing of modes that cost no energy. It is made
        from the nodes' positions, and so is the same on any number of ranks.
        """
        space, d = self.space, self.cell.dimension
        rough = _noise(space.positions(), d).ravel()
        assembly = Assembly(space, "linear")
        assembly.step[:] = rough
        assembly.evaluate()
        for group in assembly.groups:  # what an element has read serves as its random number
            group.parameters[:, 0] *= np.sin(1e3 * assembly.read(group))
        assembly.evaluate()
        return assembly.force.copy()

    def falling_direction(self, equilibrium: Equilibrium) -> np.ndarray | None:
        """A move that releases energy from the solved increment, or None if it is stable."""
        ranks, solution = self.ranks, equilibrium.unknowns.copy()
        at_solution = equilibrium.residual().copy()
        residual = np.append(self._random_force, np.zeros(equilibrium.free.size))
        unknowns = ranks.sum(np.array([float(residual.size)]))[0]
        direction, falling = np.zeros_like(residual), None

        def tangent_times(direction: np.ndarray, nudge: float) -> np.ndarray:
            length = nudge / ranks.largest(direction)
            equilibrium.unknowns[:] = solution + length * direction
            return (equilibrium.residual() - at_solution) / length

        previous = enough = best = math.inf
        best_at = 0
        for iteration in count():
            descent = equilibrium.precondition(residual)
            size = ranks.dot(residual, descent)
            if iteration == 0:
                enough = size * SHRINK**2 / unknowns
            if size < best / 2:
                best, best_at = size, iteration
            # A long stall means a mode that costs nothing, as in flow without hardening.
            if not size > enough or iteration > best_at + equilibrium.patience:
                break
            direction = descent + size / previous * direction
            response = tangent_times(direction, NUDGE)
            if ranks.dot(direction, response) <= 0:  # rounding can say so, if it is mostly rigid
                response = tangent_times(direction, 30 * NUDGE)
            if (curvature := ranks.dot(direction, response)) <= 0:
                falling = direction / ranks.largest(direction)
                break
            residual -= size / curvature * response
            previous = size
        equilibrium.unknowns[:] = solution
        equilibrium.residual()
        return falling

    def settle(self, equilibrium: Equilibrium, state: Macro, direction: np.ndarray) -> Macro:
        """Push the solved increment along falling directions, until it comes to a stable rest.

        A push goes well past the lowest energy on its line, since the search creeps where the
        curvature is negative. If no push moves the stress, the cell has not buckled yet.
        """
        noticeable = 10 * equilibrium.tolerance * state.stress_peak
        falling: np.ndarray | None = direction
        unstable = state.stress
        for push in range(1, PUSHES + 1):
            assert falling is not None
            self._push(equilibrium, falling, 3.0**push)
            before, state = state, equilibrium.search(tighter=100)
            falling = self.falling_direction(equilibrium)
            still = np.abs(state.stress - before.stress).max() <= noticeable
            if falling is None or (still and push >= 3):
                moved = falling is None or np.abs(state.stress - unstable).max() > noticeable
                return replace(state, buckled=state.buckled + int(moved))
        raise NotConverged("the cell is unstable, and no stable state was found")

    def _push(self, equilibrium: Equilibrium, direction: np.ndarray, factor: float) -> None:
        solution = equilibrium.unknowns.copy()

        def slope(length: float) -> float:
            equilibrium.unknowns[:] = solution + length * direction
            residual = equilibrium.residual()
            return self.ranks.dot(direction, residual) if equilibrium.valid() else math.inf

        start, length = slope(0.0), 1e-4
        while slope(length) < start and length < 1e4:
            length *= 2
        length *= factor
        while slope(length) == math.inf:
            length /= 2


def _least_shear_modulus(material: Material) -> np.ndarray:
    """The softest elastic modulus, lowered as the law's slope is in slow shear."""
    increments = np.diff(SHEARS)
    stresses = driven(material.law, np.outer(increments / 2, np.eye(6)[3]), 1e20)
    shears = np.broadcast_arrays(0.0, *(stress[0, 1] for stress in stresses))
    slope = (np.diff(shears, axis=0).T / increments).min(axis=-1)
    elastic = elastic_matrix(material.law, None)
    softest = np.linalg.eigvalsh(elastic * np.outer(MANDEL, MANDEL))[..., 0] / 2
    return softest * np.minimum(slope / elastic[..., 3, 3], 1)


def _noise(positions: np.ndarray, count: int) -> np.ndarray:
    """(n, count) numbers between -1/2 and 1/2 that look random, and depend on positions alone."""
    waves = np.random.default_rng(0).uniform(10, 100, (positions.shape[1], count))
    return 4e3 * np.sin(positions @ waves) % 1 - 0.5
