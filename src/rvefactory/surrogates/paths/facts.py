"""What a training set fixes in a model, and the coordinates that follow from it."""

from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from rvefactory.errors import InputError
from rvefactory.store.datasets import PathSet
from rvefactory.surrogates.paths.walks import StrainHistory, increments
from rvefactory.tensors.arrays import MANDEL, TRACE, for_tensor_strain


class Range(BaseModel, frozen=True):
    strain_min: list[float]
    strain_max: list[float]
    strain_norm_max: float
    path_length_max: float
    rate_min: float
    rate_max: float


class PathFacts(BaseModel, frozen=True):
    components: list[int]
    """The strains that the training walks move, by their place among the six."""
    modelled: list[int]
    """Those, and the normal components whose stress reacts to them."""
    kinematics: str
    plane: str | None
    rate_dependent: bool
    dissipative: bool
    relaxation_times: list[float]
    stiffness: list[list[float]]
    """(6, 6) initial, for engineering shear."""
    stiffness_exact: bool
    """Otherwise, training may correct it."""
    young_mean: float
    energy_mean: float
    """Of strain . stiffness . strain, over all rows."""
    secant_share: float
    """The size of the stress, as a share of the linear-elastic one."""
    time_step_short: float
    duration_max: float
    range: Range


def read_facts(stored: dict[str, Any], version: int) -> PathFacts:
    return PathFacts.model_validate(stored)


def extent(path: StrainHistory) -> dict[str, np.ndarray]:
    """The measures of each row that a model's training range bounds, besides its strain."""
    distance = np.linalg.norm(increments(path.strain) * MANDEL, axis=1)
    return {
        "strain_norm": np.linalg.norm(path.strain * MANDEL, axis=1),
        "path_length": distance.cumsum(),
        "rate": distance / np.maximum(increments(path.time), 1e-300),
    }


def describe(data: PathSet) -> PathFacts:
    walks = data.loaded
    if len(walks) < 2:
        raise InputError(
            f"Training needs at least 2 walks that carry stress, and the data set has {len(walks)}."
        )
    driven = [i for i in data.driven if not (i == 2 and data.plane == "stress")]
    stiff = np.diag(data.stiffness) > 1e-9 * np.diag(data.stiffness).max()
    # A normal stress arises, and must be learned, even where its strain is held at zero.
    reacting = [i for i in range(2 if data.plane == "stress" else 3) if stiff[i]]
    strain = np.concatenate([np.zeros((1, 6)), *(walk.strain for walk in walks)])
    stress = np.concatenate([walk.stress for walk in walks])
    elastic = strain @ for_tensor_strain(data.stiffness).T
    energy = np.sum(elastic * strain * MANDEL**2, axis=1)
    extents = [extent(walk) for walk in walks]
    measured = {name: np.concatenate([e[name] for e in extents]) for name in extents[0]}
    time_steps = np.concatenate([increments(walk.time) for walk in walks])
    timed = time_steps > 0
    if data.rate_dependent and not timed.any():
        raise InputError("The data set is rate-dependent, but no time passes in its walks.")
    return PathFacts(
        components=driven,
        modelled=sorted({*driven, *reacting}),
        kinematics=data.kinematics,
        plane=data.plane,
        rate_dependent=data.rate_dependent,
        dissipative=any(walk.dissipation.any() for walk in walks),
        relaxation_times=list(data.relaxation_times),
        stiffness=data.stiffness.tolist(),
        stiffness_exact=bool(data.cell),
        young_mean=data.young_mean,
        energy_mean=float(np.abs(energy).mean()),
        secant_share=float(np.linalg.norm(stress) / np.linalg.norm(elastic)),
        time_step_short=float(np.quantile(time_steps[timed], 0.1)) if timed.any() else 1.0,
        duration_max=max(float(walk.time[-1]) for walk in walks),
        range=Range(
            strain_min=strain.min(axis=0).tolist(),
            strain_max=strain.max(axis=0).tolist(),
            strain_norm_max=float(measured["strain_norm"].max()),
            path_length_max=float(measured["path_length"].max()),
            rate_min=float(measured["rate"].min()),
            rate_max=float(measured["rate"].max()),
        ),
    )


class Frame(nn.Module):
    """Coordinates in which the initial response is y = x, and a typical |x| is 1.

    With C the stiffness among the d modelled components, x = C^(1/2) strain / scale and
    y = C^(-1/2) stress / scale, so x . y is proportional to work. A stiff fibre and a soft
    matrix, or pressure and shear, then weigh alike. Other components stay linear elastic.
    """

    to_x: Tensor
    """(6, d)"""
    from_y: Tensor
    """(d, 6)"""
    elastic: Tensor
    """(6, 6)"""
    dilation: Tensor
    """(6, 1)"""

    def __init__(self, facts: PathFacts) -> None:
        super().__init__()
        select = np.eye(6)[:, facts.modelled]
        mandel = select.T @ (np.array(facts.stiffness) * np.outer(MANDEL, MANDEL)) @ select
        values, vectors = np.linalg.eigh((mandel + mandel.T) / 2)
        # A cell with voids may carry no load in some direction.
        root = vectors * np.sqrt(np.maximum(values, 1e-8 * values.max())) @ vectors.T
        self.energy = facts.energy_mean
        scale = self.energy**0.5
        self.size = len(root)
        matrices = {
            "to_x": MANDEL[:, None] * select @ root / scale,
            "from_y": scale * root @ select.T / MANDEL,
            "elastic": for_tensor_strain(facts.stiffness).T,
            "dilation": select @ select.T @ TRACE[:, None] * (facts.kinematics == "finite"),
        }
        for name, matrix in matrices.items():
            self.register_buffer(name, torch.tensor(matrix).contiguous())

    def stress(self, strain: Tensor, departure: Tensor) -> Tensor:
        """The stress whose y departs from x by `departure`."""
        return strain @ self.elastic + departure @ self.from_y

    def volume_ratio(self, strain: Tensor) -> Tensor:
        """(n, 1) J, which is 1 at small strain."""
        return (strain @ self.dilation).exp()
