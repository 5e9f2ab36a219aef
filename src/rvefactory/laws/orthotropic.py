"""Orthotropic linear elasticity, with an orientation for each phase or grain."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from rvefactory.laws.base import Law, Motion, State, Update
from rvefactory.laws.parameters import Positive, Real
from rvefactory.settings import InputPath, Settings
from rvefactory.tensors.tensor import ZERO, Tensor, cofactor, det, dot, rotate


class OrientationFile(Settings):
    """An .npy array of shape (labels, 3), whose row k holds the Euler angles of label k."""

    file: InputPath


class Orthotropic(Law):
    """d sigma = C : d strain, in the material's axes 1, 2, 3, which turn with it."""

    law: Literal["orthotropic"] = "orthotropic"
    elastic = True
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
    orientation: tuple[float, float, float] | Literal["random"] | OrientationFile = (0.0, 0.0, 0.0)
    """Bunge's Euler angles in degrees; `random` draws them for each label."""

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
        from scipy.spatial.transform import Rotation

        self._check_stable()
        if isinstance(self.orientation, tuple):
            axes = Rotation.from_euler("ZXZ", self.orientation, degrees=True).as_matrix()
            return self.model_copy(update={"orientation": axes.round(15).ravel().tolist()})
        grains, grain = np.unique(labels, return_inverse=True)
        if isinstance(self.orientation, OrientationFile):
            angles = np.load(self.orientation.file)
            rows = angles.shape[0] if angles.shape[1:] == (3,) else 0
            if grains.min() < 0 or grains.max() >= rows or not np.isfinite(angles).all():
                raise ValueError(
                    f"orientation: {self.orientation.file} has shape {angles.shape}, but needs "
                    f"three finite angles for each label from 0 to {grains.max()}"
                )
            rotations = Rotation.from_euler("ZXZ", angles[grains], degrees=True)
        else:
            draws = [np.random.default_rng([seed, k % 2**32]) for k in grains.tolist()]
            rotations = Rotation.from_quat([draw.normal(size=4) for draw in draws])
        entries = rotations.as_matrix().reshape(-1, 9).T
        return self.model_copy(update={"orientation": [entry[grain] for entry in entries]})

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
