"""The default image model: two levels, of which the coarse one may answer for smooth images."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rvefactory.config.models_images import StiffnessNetwork
from rvefactory.errors import InputError
from rvefactory.surrogates.images.data import Examples
from rvefactory.surrogates.images.facts import ImageFacts
from rvefactory.surrogates.images.level import Estimate, Level
from rvefactory.surrogates.images.medium import Medium
from rvefactory.surrogates.training import History, Run, descend, fit, one_cycle

DEFAULT_GRID = {2: 96, 3: 24}
ORDER = 1.5
"""A grid's error falls with this power of its cell size: 2 for smooth pores, and 1 for cracks."""
OUTLIERS = 0.02
"""The share of smooth training images on which the coarse level may exceed the tolerance."""


class GreenNetwork(nn.Module):
    """Maps phase indices (images, x, y[, z]) to stiffness (images, m, m), in the user's units.

    For another `shape` or `spacing` than that of training, grid cells keep their size in voxels.
    """

    smooth_up_to: Tensor
    """The coarse level is within tolerance on images with no more thin features than this."""

    def __init__(
        self,
        settings: StiffnessNetwork,
        facts: ImageFacts,
        shape: tuple[int, ...] | None = None,
        spacing: tuple[float, ...] | None = None,
    ) -> None:
        super().__init__()
        shape, spacing = shape or tuple(facts.shape), spacing or tuple(facts.spacing)
        density = min((settings.grid or DEFAULT_GRID[len(shape)]) / max(facts.shape), 1)
        self.medium = Medium(np.array(facts.phases), facts.boundary == "periodic")

        def level(density: float, layers: int) -> Level:
            grid = tuple(math.ceil(edge * density - 1e-9) for edge in shape)
            return Level(self.medium, shape, spacing, grid, layers, settings.width)

        self.coarse = level(density / 2, math.ceil(2 * settings.layers / 3))
        self.fine = level(density, settings.layers)
        # Richardson's weight, for extrapolating from the two grids to one of single voxels.
        self.extrapolation = (1 - density**ORDER) / (2**ORDER - 1)
        self.register_buffer("smooth_up_to", torch.tensor(-1.0))

    def forward(self, labels: Tensor) -> Tensor:
        return self.refine(self.quick(self.coarse.coarsen(labels)), self.fine.coarsen(labels))

    def as_needed(self, labels: Tensor, thin_features: Tensor) -> Tensor:
        """Like `forward`, but the fine level runs only on the images that need it."""
        stiffness = self.quick(self.coarse.coarsen(labels))
        rough = thin_features.float() > self.smooth_up_to
        if rough.any():
            stiffness[rough] = self.refine(stiffness[rough], self.fine.coarsen(labels[rough]))
        return stiffness

    def quick(self, fractions: Tensor) -> Tensor:
        return self._in_units(self.coarse(fractions))

    def refine(self, quick: Tensor, fractions: Tensor) -> Tensor:
        """Where the fine grid is softer than the coarse one, the voxels are softer still."""
        fine: Estimate = self.fine(fractions)
        lost = fine.voigt - fine.stiffness
        drop = (quick / self.medium.unit - fine.stiffness).diagonal(dim1=1, dim2=2).clamp(min=0)
        share = self.extrapolation * drop / (lost.diagonal(dim1=1, dim2=2).abs() + 1e-6)
        weights = (share + 1e-8).sqrt()
        return self._in_units(fine.softened(weights[:, :, None] * lost * weights[:, None]))

    def _in_units(self, estimate: Estimate) -> Tensor:
        return (estimate.stiffness + estimate.stiffness.mT) * (self.medium.unit / 2)


def train(
    network: GreenNetwork,
    settings: StiffnessNetwork,
    examples: Examples,
    thin_features: np.ndarray,
    run: Run,
) -> dict[str, Any]:
    """The coarse level first, then the fine one on top of it. Returns each one's history."""
    solved = np.isfinite(examples.stiffness).all(axis=(1, 2))
    training, validation = examples.split(solved, run.device)
    targets = torch.tensor(examples.stiffness, dtype=torch.float32, device=run.device)
    # Errors are relative, down to a floor: else the few images that fall apart set the whole loss.
    diagonal = targets.diagonal(dim1=1, dim2=2)
    typical = diagonal[training].mean(dim=0)
    scale = (diagonal.maximum(0.3 * typical) + 0.05 * typical + 1e-6 * network.medium.unit).sqrt()

    def squares(predicted: Tensor, rows: Tensor) -> Tensor:
        relative = (predicted - targets[rows]) / (scale[rows, :, None] * scale[rows, None])
        return relative.square().sum(dim=(1, 2)) / targets.shape[1]

    def train_level(name: str, epochs: int, predict: Callable[[Tensor], Tensor]) -> History:
        def losses(rows: Tensor) -> Tensor:  # quadratic below an error of 0.3 %, linear above
            return (squares(predict(rows), rows) + 1e-5).sqrt() - math.sqrt(1e-5)

        level = network.get_submodule(name)
        optimiser = torch.optim.Adam(level.parameters(), betas=(0.9, 0.99))
        rate = one_cycle(settings.learning_rate)
        return fit(
            level,
            optimiser,
            descend(optimiser, lambda batch: losses(training[batch]).mean(), rate),
            lambda: torch.cat([losses(b) for b in validation.split(settings.batch_size)]).mean(),
            rows=len(training),
            batch_size=settings.batch_size,
            epochs=epochs,
            run=run,
            name=name,
        )

    coarse, fine = (
        torch.cat([level.coarsen(batch) for batch in examples.batches(run.device)])
        for level in (network.coarse, network.fine)
    )
    if not examples.data.cell.get("mesh"):  # whose pictures have slightly other fractions
        _require_within_bounds(network.medium, coarse[training].mean(dim=2), targets[training])
    first = train_level("coarse", 4 * settings.epochs, lambda rows: network.quick(coarse[rows]))
    with torch.no_grad():
        quick = torch.cat([network.quick(batch) for batch in coarse.split(settings.batch_size)])
    second = train_level(
        "fine", settings.epochs, lambda rows: network.refine(quick[rows], fine[rows])
    )
    rows = torch.cat([training, validation])
    errors = squares(quick[rows], rows).sqrt().cpu().numpy()
    limit = _smooth_up_to(thin_features[rows.cpu().numpy()], errors > settings.tolerance)
    network.smooth_up_to.fill_(limit)
    return {"coarse": asdict(first), "fine": asdict(second)}


def _require_within_bounds(medium: Medium, fractions: Tensor, targets: Tensor) -> None:
    reuss, voigt = medium.bounds(fractions)
    targets = targets / medium.unit
    margins = torch.linalg.eigvalsh(torch.stack([targets - reuss, voigt - targets]))
    if (margins.amin(dim=(0, 2)) < -0.01 * voigt.amax(dim=(1, 2)) - 1e-6).any():
        raise InputError(
            "a model of type stiffness sees only each voxel's phase, and some training images lie "
            "outside the bounds that their phases set. The material varies within a phase (a "
            "random field, or grains that share a phase): give each material a phase of its own"
        )


def _smooth_up_to(thin_features: np.ndarray, is_outlier: np.ndarray) -> float:
    """The largest amount of thin features up to which outliers are rare; -1 if there is none."""
    amounts, rank = np.unique(thin_features, return_inverse=True)
    rare = np.bincount(rank, is_outlier).cumsum() <= OUTLIERS * np.bincount(rank).cumsum()
    return float(amounts[rare].max(initial=-1))
