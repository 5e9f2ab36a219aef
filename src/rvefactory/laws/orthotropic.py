"""Orthotropic linear elasticity, with an orientation for each phase or grain."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from rvefactory.laws.base import Law, Motion, State, Update
from rvefactory.laws.orientation import Orientation, axes_on_voxels
from rvefactory.laws.parameters import Positive, Real
from rvefactory.tensors.tensor import ZERO, Tensor, cofactor, det, dot, rotate


class Orthotropic(Law):
    """d sigma = C : d strain, in the material's axes 1, 2, 3, which turn with it."""

    law: Literal["orthotropic"] = "orthotropic"
    elastic = exact = True
    e1: Positive
    e2: Positive
    e3: Positive
    nu12: Real
    """Contraction along 2 under tension along 1."""
    nu13: Real
    nu23: Real
    g12: Positive
    g13: Positive
    g23: Positive
    orientation: Orientation = (0.0, 0.0, 0.0)
    """Bunge's Euler angles in degrees; or `random`, or a file, with angles for each label."""

    @model_validator(mode="after")
    def _stable_if_uniform(self) -> Self:
        values = (self.e1, self.e2, self.e3, self.nu12, self.nu13, self.nu23)
        if all(isinstance(value, float) for value in values):
            self._check_stable()
        return self

    def _check_stable(self) -> None:
        compliance = self._normal_compliance()
        if np.any(det(compliance) <= 0) or np.any(cofactor(compliance)[2, 2] <= 0):
            raise ValueError("nu12, nu13 and nu23 are too large: the stiffness is not positive")

    def on_voxels(self, labels: np.ndarray, seed: int) -> Self:
        """Replace the orientation by the nine entries of the matrix whose columns are the axes."""
        self._check_stable()
        axes = axes_on_voxels(self.orientation, labels, seed)
        return self.model_copy(update={"orientation": axes})

    def initial_state(self) -> State:
        entries: Any = self.orientation
        return (ZERO, *(tuple(entries[axis::3]) for axis in range(3)))

    def elastic_stress(self, strain: Tensor) -> Tensor:
        return self._stress(strain, self.initial_state()[1:])

    def update(self, motion: Motion, state: State) -> Update:
        stress = state[0] + self._stress(motion.increment, state[1:])
        return Update(stress, (stress, *state[1:]))

    def _normal_compliance(self) -> Tensor:
        couplings = [-self.nu12 / self.e1, -self.nu13 / self.e1, -self.nu23 / self.e2]
        return Tensor.from_components([1 / self.e1, 1 / self.e2, 1 / self.e3, *couplings])

    def _stress(self, strain: Tensor, axes: State) -> Tensor:
        to_material = Tensor(lambda i, j: axes[i][j])
        local = rotate(strain, to_material).components
        compliance = self._normal_compliance()
        normal = [
            dot(row, tuple(local[:3])) for row in (cofactor(compliance) / det(compliance)).rows
        ]
        shear = [2 * self.g12 * local[3], 2 * self.g13 * local[4], 2 * self.g23 * local[5]]
        return rotate(Tensor.from_components(normal + shear), to_material.T)
