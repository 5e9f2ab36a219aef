"""Building and training any path model."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch

from rvefactory.config.models_paths import PaperNetwork, PathModelSettings, Recurrent
from rvefactory.store.datasets import PathSet
from rvefactory.surrogates.paths import paper
from rvefactory.surrogates.paths.facts import Facts, describe
from rvefactory.surrogates.paths.hyperelastic import Energy
from rvefactory.surrogates.paths.least_squares import fit_least_squares
from rvefactory.surrogates.paths.network import Ensemble, PathNetwork
from rvefactory.surrogates.paths.paper_training import fit_paper
from rvefactory.surrogates.paths.plastic import PlasticPoints
from rvefactory.surrogates.paths.recurrent import StateCell, fit_recurrent
from rvefactory.surrogates.paths.viscoelastic import MaxwellPoints
from rvefactory.surrogates.storage import Surrogate
from rvefactory.surrogates.training import Run

NETWORKS: dict[str, Callable[[Any, Facts], PathNetwork]] = {
    "hyperelastic": Energy,
    "viscoelastic": MaxwellPoints,
    "plastic": PlasticPoints,
    "recurrent": StateCell,
    "paper_hyperelastic": paper.Hyperelastic,
    "paper_viscoelastic": paper.Viscoelastic,
    "paper_plastic_1": paper.PlasticI,
    "paper_plastic_2": paper.PlasticII,
    "paper_plastic_3": paper.PlasticIII,
}


def build(settings: PathModelSettings, facts: Facts) -> Ensemble:
    return Ensemble([NETWORKS[settings.type](settings, facts) for _ in range(settings.ensemble)])


def train(settings: PathModelSettings, data: PathSet, run: Run) -> Surrogate:
    facts, walks = describe(data), data.loaded
    network = build(settings, facts)
    members: list[Any] = network.members
    if isinstance(settings, PaperNetwork):
        return Surrogate(settings, network, facts, fit_paper(members, walks, settings, run))
    held_back = min(max(1, round(settings.validation_share * len(walks))), len(walks) - 1)
    fit: Any = fit_recurrent if isinstance(settings, Recurrent) else fit_least_squares
    histories = []
    for number, member in enumerate(members, 1):
        run.reseed("validation walks", number)
        shuffled = [walks[index] for index in torch.randperm(len(walks))]
        training, validation = shuffled[held_back:], shuffled[:held_back]
        histories.append(fit(member, training, validation, settings, run, f"member{number}"))
    return Surrogate(settings, network, facts, {"histories": list(map(asdict, histories))})
