"""Fitting a small model to whole walks with the Levenberg-Marquardt method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from rvefactory.config.models_paths import LeastSquaresModel
from rvefactory.results import Response
from rvefactory.surrogates.paths.facts import Frame
from rvefactory.surrogates.paths.network import PathNetwork, without_gradients
from rvefactory.surrogates.paths.walks import Walks, thin
from rvefactory.surrogates.training import History, Run, fit
from rvefactory.tensors.arrays import DEVIATOR, MANDEL

ROWS_PER_WALK, LEAST_ROWS = 24, 240
"""Walks are thinned towards this many labels each, and in all; more repeat their neighbours."""
JACOBIAN_ENTRIES = 20_000_000
"""How much of the Jacobian is held at once."""


class FramedNetwork(PathNetwork):
    """A model whose stress is `frame.stress(strain, departure)`."""

    frame: Frame


class SmallNetwork(FramedNetwork):
    """A model with few enough weights for a second-order fit."""

    def jacobian(self, walks: Walks) -> Tensor:
        """(rows, d, weights): the derivative of the departure along each walk."""
        raise NotImplementedError

    def firmness(self) -> Tensor:
        """(weights,) how strongly each weight is held to its initial value."""
        raise NotImplementedError

    def complete(self, labels: list["Labels"]) -> None:
        """Whatever is left to fit once the weights are final."""


@dataclass(frozen=True)
class Labels:
    """Walks, their stress, and the norm in which a row's error is measured."""

    walks: Walks
    stress: Tensor
    """(rows, 6)"""
    weight: Tensor
    """(rows, d, d) takes an error in y to a residual."""
    to_y: Tensor

    @classmethod
    def from_walks(cls, walks: Sequence[Response], frame: Frame) -> Self:
        packed = Walks.from_paths(walks).to(frame.from_y)
        from_y = frame.from_y.cpu().double().numpy()
        weight = packed.pack([_weight(walk.stress, from_y) for walk in walks])
        stress = packed.pack([walk.stress for walk in walks])
        return cls(packed, stress, weight, torch.linalg.pinv(frame.from_y))

    def residual(self, network: PathNetwork) -> Tensor:
        """(rows, d). Its squares sum to the sum over walks of their mean squared error."""
        error = (network.roll_out(self.walks) - self.stress) @ self.to_y
        return (self.weight * error[:, None]).sum(2)


def _weight(stress: np.ndarray, from_y: np.ndarray) -> np.ndarray:
    """Three relative errors count alike: of each row's stress, of the deviator, and of y.

    The first alone would mostly measure pressure, or the stress along a stiff fibre.
    """
    whole = from_y * MANDEL
    deviator = whole @ DEVIATOR
    y = stress @ np.linalg.pinv(from_y)
    norms = np.sum((stress * MANDEL) ** 2, axis=1)
    floor = 0.01 * norms.mean()
    metric = (
        whole @ whole.T / (norms + floor)[:, None, None]
        + deviator @ deviator.T / (np.sum((y @ deviator) ** 2, axis=1).mean() + 0.1 * floor)
        + np.eye(len(from_y)) / (np.sum(y**2, axis=1).mean() + 1e-12)
    )
    return np.linalg.cholesky(metric / (3 * len(stress)), upper=True)


class LevenbergMarquardt:
    """Minimises the walks' mean squared residual + sum(firmness (weight - initial weight)^2)."""

    def __init__(self, network: SmallNetwork, labels: list[Labels], firmness: Tensor) -> None:
        self.network, self.labels, self.firmness = network, labels, firmness
        self.weights = list(network.parameters())
        self.initial = parameters_to_vector(self.weights).detach()
        self.walks = sum(part.walks.going[0] for part in labels)
        self.damping = 1e-2

    def state_dict(self) -> dict[str, Any]:
        return {"state": {0: {"damping": torch.tensor(self.damping, dtype=torch.float64)}}}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.damping = state_dict["state"][0]["damping"].item()

    @without_gradients()
    def improve(self) -> Tensor:
        """Take the best of several damped Gauss-Newton steps, and return the loss."""
        start = parameters_to_vector(self.weights)
        hessian, gradient, loss = self._normal_equations(start)
        scale = self._scale(hessian.diagonal())

        def attempt(damping: float) -> tuple[float, float, Tensor]:
            damped = hessian.clone()
            damped.diagonal().add_(damping * scale)
            factor, failed = torch.linalg.cholesky_ex(damped)
            trial = start - torch.cholesky_solve(gradient[:, None], factor)[:, 0]
            return np.inf if failed else self._loss(trial), damping, trial

        loss, self.damping, trial = _search(attempt, self.damping, loss, start)
        self._assign(trial)
        return start.new_tensor(loss)

    def _scale(self, curvature: Tensor) -> Tensor:
        """Damp each weight by the mean curvature of its row, which holds weights of one kind.

        Its own curvature would let an idle weight take wild steps.
        """
        rows = [
            piece.reshape(len(piece), piece.shape[1:].numel()) for piece in self._cut(curvature)
        ]
        means = [row.mean(1, keepdim=True).expand_as(row).flatten() for row in rows]
        return torch.cat(means) + 1e-12

    def _normal_equations(self, start: Tensor) -> tuple[Tensor, Tensor, float]:
        single = self.network.single_precision()
        assert isinstance(single, SmallNetwork)
        hessian, gradient = torch.diag(self.firmness), self.firmness * (start - self.initial)
        loss = float(gradient @ (start - self.initial))
        for part in self.labels:
            residual = part.residual(self.network).flatten()
            weight = part.weight.float()
            jacobian = (weight @ single.jacobian(part.walks.to(weight))).flatten(0, 1)
            hessian += _gram(jacobian) / self.walks
            gradient += (residual.float() @ jacobian) / self.walks
            loss += float(residual @ residual) / self.walks
        return hessian, gradient, loss

    def _loss(self, weights: Tensor) -> float:
        self._assign(weights)
        misfit = sum(part.residual(self.network).square().sum() for part in self.labels)
        loss = misfit / self.walks + self.firmness @ (weights - self.initial) ** 2
        return float(loss.nan_to_num(np.inf))

    def _assign(self, weights: Tensor) -> None:
        for weight, piece in zip(self.weights, self._cut(weights), strict=True):
            weight.copy_(piece)

    def _cut(self, vector: Tensor) -> list[Tensor]:
        pieces = vector.split([weight.numel() for weight in self.weights])
        return [piece.view_as(weight) for piece, weight in zip(pieces, self.weights, strict=True)]


def _search(
    attempt: Callable[[float], tuple[float, float, Tensor]],
    damping: float,
    loss: float,
    start: Tensor,
) -> tuple[float, float, Tensor]:
    """Lower the damping while that helps; raise it until the loss falls at all."""
    best = attempt(damping / 3)
    while best[0] < 0.7 * loss and (bolder := attempt(best[1] / 5))[0] < 0.95 * best[0]:
        best = bolder
    while best[0] >= loss and best[1] < 1e3:
        best = attempt(best[1] * 4)
    return best if best[0] < loss else (loss, damping, start)


def _gram(matrix: Tensor, block: int = 256) -> Tensor:
    """The lower triangle of matrix^T matrix, which is all that a Cholesky factorisation reads."""
    size = matrix.shape[1]
    gram = matrix.new_zeros(size, size)
    for start in range(0, size, block):
        end = start + block
        gram[start:end, :end] = matrix[:, start:end].T @ matrix[:, :end]
    return gram


def fit_least_squares(
    network: SmallNetwork,
    training: Sequence[Response],
    validation: Sequence[Response],
    settings: LeastSquaresModel,
    run: Run,
    name: str,
) -> History:
    """An epoch is one second-order step on all the training walks."""
    network.to(run.device)
    wanted = max(ROWS_PER_WALK * len(training), LEAST_ROWS)
    stride = max(1, round(sum(len(walk.time) for walk in training) / wanted))
    # A long stride would step over the whole elastic range of a test that goes far past yield.
    first = min(stride, 10) if stride > 4 else 0
    thinned = sorted(
        (thin(walk, stride, first) for walk in training), key=lambda walk: len(walk.time)
    )
    firmness = settings.regularisation * network.firmness() / len(training)
    entries = np.cumsum([len(walk.time) for walk in thinned]) * network.frame.size * len(firmness)
    block = entries // JACOBIAN_ENTRIES
    labels = [
        Labels.from_walks([thinned[i] for i in np.flatnonzero(block == number)], network.frame)
        for number in np.unique(block)
    ]
    held_out = Labels.from_walks([thin(walk, stride) for walk in validation], network.frame)
    optimiser = LevenbergMarquardt(network, labels, firmness)
    history = fit(
        network,
        optimiser,
        lambda rows, done: optimiser.improve(),
        lambda: held_out.residual(network).square().sum() / len(validation),
        rows=1,
        batch_size=1,
        epochs=settings.epochs,
        run=run,
        name=name,
        patience=max(5, settings.epochs // 3),
    )
    network.complete(labels)
    return history
