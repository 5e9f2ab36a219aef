"""A law's initial stiffness, as a function of strain and as a matrix."""

from collections.abc import Callable

import numpy as np

from rvefactory.laws.base import Law
from rvefactory.tensors.components import IN_PLANE
from rvefactory.tensors.tensor import Tensor

type StressOfStrain = Callable[[Tensor], Tensor]


def unit_strain(component: int) -> Tensor:
    """One component is 1, shear counted as engineering shear."""
    size = 1.0 if component < 3 else 0.5
    return Tensor.from_components([size * (index == component) for index in range(6)])


def elasticity(law: Law, plane_stress: bool) -> StressOfStrain:
    stress: StressOfStrain = law.elastic_stress
    if plane_stress:
        for component in sorted(set(range(6)) - set(IN_PLANE)):
            stress = _released(stress, component)
    return stress


def _released(stress: StressOfStrain, component: int) -> StressOfStrain:
    """The elasticity in which one strain component moves until its stress vanishes."""
    response = stress(unit_strain(component))
    direction = response / response.components[component]

    def released(strain: Tensor) -> Tensor:
        held = stress(strain)
        return held - held.components[component] * direction

    return released


def elastic_matrix(law: Law, plane: str | None) -> np.ndarray:
    """(6, 6), or (3, 3) in a plane, after an axis of voxels where a parameter is a field."""
    stress = elasticity(law, plane == "stress")
    kept = IN_PLANE if plane else range(6)
    columns = [stress(unit_strain(column)).components for column in kept]
    entries = np.broadcast_arrays(*(column[row] for row in kept for column in columns))
    return np.stack(entries, axis=-1).reshape(*entries[0].shape, len(kept), len(kept))
