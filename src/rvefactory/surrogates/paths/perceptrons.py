"""Several small networks of one shape, evaluated and trained together as a batch."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from rvefactory.surrogates.training import History, Run, descend, fit


class Perceptrons(nn.Module):
    """y = W2 relu(W1 relu(W0 x + b0) + b1) + b2 (Eq. 6), on standardised inputs and outputs."""

    input_mean: Tensor
    input_scale: Tensor
    output_mean: Tensor
    output_scale: Tensor

    def __init__(self, count: int, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        shapes = list(pairwise([inputs, width, width, outputs]))
        for layer, shape in enumerate(shapes):
            glorot = (6 / sum(shape)) ** 0.5
            weight = torch.empty(count, *shape).uniform_(-glorot, glorot)
            self.register_parameter(f"weight{layer}", nn.Parameter(weight))
            self.register_parameter(f"bias{layer}", nn.Parameter(torch.zeros(count, 1, shape[1])))
        for name, size in (("input", inputs), ("output", outputs)):
            self.register_buffer(f"{name}_mean", torch.zeros(count, 1, size))
            self.register_buffer(f"{name}_scale", torch.ones(count, 1, size))

    def standardised(self, x: Tensor) -> Tensor:
        """(count, n, inputs) -> (count, n, outputs)"""
        w0, b0, w1, b1, w2, b2 = self.parameters()
        return b2.baddbmm(b1.baddbmm(b0.baddbmm(x, w0).relu_(), w1).relu_(), w2)

    def forward(self, x: Tensor) -> Tensor:
        """(n, inputs) -> (count, n, outputs), in the units of the data."""
        y = self.standardised((x - self.input_mean) / self.input_scale)
        return y * self.output_scale + self.output_mean


@dataclass(frozen=True)
class Task:
    """The rows that one network learns from, in random order: the last tenth validates."""

    inputs: Tensor
    outputs: Tensor
    classify: bool = False
    """Whether the output is the logit of a label, rather than a value."""


def fit_perceptrons(
    network: Perceptrons,
    tasks: list[Task],
    *,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    run: Run,
) -> History:
    """Adam on each task's mean absolute error (Eq. 8) or binary cross-entropy (Eq. 18).

    The losses are summed, and Adam scales each weight on its own, so every network takes the
    steps that it would take alone.
    """
    x = torch.stack([task.inputs for task in tasks]).float()
    y = x.new_zeros(*x.shape[:2], network.output_mean.shape[2])
    regress, classify = torch.zeros_like(network.output_mean), torch.zeros_like(network.output_mean)
    for index, task in enumerate(tasks):
        size = task.outputs.shape[1]
        y[index, :, :size] = task.outputs
        (classify if task.classify else regress)[index, :, :size] = 1
    rows = round(0.9 * x.shape[1])
    network.input_mean, network.input_scale = _moments(x[:, :rows])
    mean, scale = _moments(y[:, :rows])
    network.output_mean, network.output_scale = mean * regress, torch.where(regress > 0, scale, 1.0)
    x = ((x - network.input_mean) / network.input_scale).to(run.device)
    y = ((y - network.output_mean) / network.output_scale).to(run.device)
    regress, classify = regress.to(run.device), classify.to(run.device)
    network.to(run.device)
    classifying = any(task.classify for task in tasks)

    def loss(inputs: Tensor, outputs: Tensor) -> Tensor:
        predicted = network.standardised(inputs)
        errors = (predicted - outputs).abs() * regress
        if classifying:
            errors = errors + (softplus(predicted) - predicted * outputs) * classify
        return errors.sum((1, 2)) / inputs.shape[1]

    optimiser = torch.optim.Adam(network.parameters(), lr=learning_rate, eps=1e-8, fused=True)
    return fit(
        network,
        optimiser,
        descend(optimiser, lambda batch: loss(x.index_select(1, batch), y.index_select(1, batch))),
        lambda: loss(x[:, rows:], y[:, rows:]),
        rows=rows,
        batch_size=batch_size,
        epochs=epochs,
        run=run,
    )


def _moments(values: Tensor) -> tuple[Tensor, Tensor]:
    deviation, mean = torch.std_mean(values, dim=1, keepdim=True)
    return mean, torch.where(deviation > 0, deviation, 1.0)
