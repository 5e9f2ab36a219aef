"""Several small networks of one shape, evaluated and trained together as a batch."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from rvefactory.surrogates.training import History, Run, fit


class Perceptrons(nn.Module):
    """y = W2 relu(W1 relu(W0 x + b0) + b1) + b2 (Eq. 6), on standardised inputs and outputs."""

    input_mean: Tensor
    input_scale: Tensor
    output_mean: Tensor
    output_scale: Tensor

    def __init__(self, count: int, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.weight0, self.bias0 = _layer(count, inputs, width)
        self.weight1, self.bias1 = _layer(count, width, width)
        self.weight2, self.bias2 = _layer(count, width, outputs)
        for name, size in (("input", inputs), ("output", outputs)):
            self.register_buffer(f"{name}_mean", torch.zeros(count, 1, size))
            self.register_buffer(f"{name}_scale", torch.ones(count, 1, size))

    def layers(self, x: Tensor) -> list[Tensor]:
        """The values (count, n, neurons) of every layer, from standardised inputs."""
        first = self.bias0.baddbmm(x, self.weight0).relu_()
        second = self.bias1.baddbmm(first, self.weight1).relu_()
        return [x, first, second, self.bias2.baddbmm(second, self.weight2)]

    def forward(self, x: Tensor) -> Tensor:
        """(n, inputs) -> (count, n, outputs), in the units of the data."""
        y = self.layers((x - self.input_mean) / self.input_scale)[-1]
        return y * self.output_scale + self.output_mean

    def gradient(self, layers: list[Tensor], slope: Tensor) -> Tensor:
        """That of all the parameters, as one vector, from that of the output.

        At this size autograd's bookkeeping would cost as much as the arithmetic.
        """
        x, first, second, _ = layers
        middle = slope.bmm(self.weight2.mT).mul_(second.sign())
        front = middle.bmm(self.weight1.mT).mul_(first.sign())
        pairs = (x, front), (first, middle), (second, slope)
        return torch.cat([part.view(-1) for a, b in pairs for part in (a.mT.bmm(b), b.sum(1))])


@dataclass(frozen=True)
class Examples:
    """The rows that one network learns from, in random order: the last tenth validates."""

    inputs: Tensor
    outputs: Tensor
    classify: bool = False
    """Whether the output is the logit of a label, rather than a value."""


def fit_perceptrons(
    network: Perceptrons,
    tasks: list[Examples],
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
    # The parameters become views of one vector, since Adam's overhead is paid for each tensor.
    weights = parameters_to_vector(network.parameters()).detach()
    vector_to_parameters(weights, network.parameters())
    optimiser = torch.optim.Adam([weights], lr=learning_rate, eps=1e-8, fused=True)
    classifying = any(task.classify for task in tasks)

    def loss(predicted: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
        """Each network's loss, and its slope in the prediction, both summed over the rows."""
        error = (predicted - true).mul_(regress)
        value, slope = error.abs(), error.sign()
        if classifying:
            value.addcmul_(softplus(predicted).addcmul_(predicted, true, value=-1), classify)
            slope.addcmul_(predicted.sigmoid().sub_(true), classify)
        return value.sum((1, 2)), slope

    def step(batch: Tensor, done: float) -> Tensor:
        with torch.inference_mode():
            layers = network.layers(x.index_select(1, batch))
            value, slope = loss(layers[-1], y.index_select(1, batch))
            weights.grad = network.gradient(layers, slope / batch.numel())
            optimiser.step()
            return value / batch.numel()

    # Adam's moments for a dead neuron decay into subnormal numbers, on which a CPU is slow.
    torch.set_flush_denormal(True)
    try:
        return fit(
            network,
            optimiser,
            step,
            lambda: loss(network.layers(x[:, rows:])[-1], y[:, rows:])[0] / (x.shape[1] - rows),
            rows=rows,
            batch_size=batch_size,
            epochs=epochs,
            run=run,
        )
    finally:
        torch.set_flush_denormal(False)


def _moments(values: Tensor) -> tuple[Tensor, Tensor]:
    deviation, mean = torch.std_mean(values, dim=1, keepdim=True)
    return mean, torch.where(deviation > 0, deviation, 1.0)


def _layer(count: int, inputs: int, outputs: int) -> tuple[nn.Parameter, nn.Parameter]:
    glorot = (6 / (inputs + outputs)) ** 0.5
    weight = torch.empty(count, inputs, outputs).uniform_(-glorot, glorot)
    return nn.Parameter(weight), nn.Parameter(torch.zeros(count, 1, outputs))
