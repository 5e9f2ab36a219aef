"""The porous-materials paper's convolutional network: one for each output."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rvefactory.config.models_images import PaperCNN
from rvefactory.errors import InputError
from rvefactory.results import apparent_constants
from rvefactory.surrogates.images.data import Examples
from rvefactory.surrogates.images.facts import ImageFacts
from rvefactory.surrogates.training import History, Run, descend, fit

_OPTIMISERS = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop, "sgd": torch.optim.SGD}
_POOLED = 2**4


class PaperNetworks(nn.Module):
    """Maps phase indices (images, x, y) to (images, outputs), in the user's units."""

    grey: Tensor

    def __init__(self, settings: PaperCNN, facts: ImageFacts) -> None:
        super().__init__()
        shape = facts.shape
        if len(shape) != 2 or min(shape) < _POOLED:
            raise InputError(
                f"paper_cnn takes 2-D images of at least {_POOLED} pixels a side, not {shape}. "
                "Use type: stiffness"
            )
        self.scales = facts.scales
        self.networks = nn.ModuleDict({name: _layers(settings, shape) for name in settings.outputs})
        # The binarised picture: 0 in the stiffest phase, and 1 in a pore.
        moduli = torch.tensor(facts.phases).diagonal(dim1=1, dim2=2).sum(dim=1)
        self.register_buffer("grey", 1 - moduli / moduli.max(), persistent=False)

    def standardised(self, name: str, labels: Tensor) -> Tensor:
        return self.networks[name](self.grey[labels.long()][:, None])[:, 0]

    def forward(self, labels: Tensor) -> Tensor:
        columns = [
            self.scales[name].mean + self.scales[name].spread * self.standardised(name, labels)
            for name in self.networks
        ]
        return torch.stack(columns, dim=1)


def _layers(settings: PaperCNN, shape: list[int]) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in zip((1, *settings.channels), settings.channels, strict=False):
        # Pooling commutes with ReLU, and leaves it a quarter of the work.
        layers += [nn.Conv2d(before, after, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()]
    features = settings.channels[-1] * (shape[0] // _POOLED) * (shape[1] // _POOLED)
    layers += [nn.Flatten(), nn.Dropout(settings.dropout), nn.Linear(features, settings.width)]
    layers += [nn.ReLU(), nn.Linear(settings.width, 1)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def train(
    network: PaperNetworks, settings: PaperCNN, examples: Examples, run: Run
) -> dict[str, Any]:
    """Mean squared error (Eq. 23) of the standardised output. Returns each network's history."""
    labels = torch.cat(list(examples.batches(run.device)))
    constants = apparent_constants(examples.stiffness, examples.data.plane)

    def train_one(name: str) -> History:
        scale, defined = network.scales[name], np.isfinite(constants[name])
        targets = torch.tensor((constants[name] - scale.mean) / scale.spread).float()
        targets = targets.to(run.device)
        training, validation = examples.split(defined, run.device)

        def squares(rows: Tensor) -> Tensor:
            return (network.standardised(name, labels[rows]) - targets[rows]).square()

        own = network.networks[name]
        optimiser = _OPTIMISERS[settings.optimiser](own.parameters(), lr=settings.learning_rate)
        return fit(
            own,
            optimiser,
            descend(optimiser, lambda batch: squares(training[batch]).mean()),
            lambda: torch.cat([squares(b) for b in validation.split(settings.batch_size)]).mean(),
            rows=len(training),
            batch_size=settings.batch_size,
            epochs=settings.epochs,
            run=run,
            name=name,
        )

    return {name: asdict(train_one(name)) for name in network.networks}
