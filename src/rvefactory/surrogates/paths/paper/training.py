"""How the paper draws its training rows, and how it scores its classifiers."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rvefactory.config.models_paths import PaperNetwork
from rvefactory.errors import InputError
from rvefactory.results import Response
from rvefactory.surrogates.paths.network import Memory, march
from rvefactory.surrogates.paths.paper.networks import PaperModel, PlasticI
from rvefactory.surrogates.paths.paper.perceptrons import Examples, Perceptrons, fit_perceptrons
from rvefactory.surrogates.paths.walks import Walks, increments
from rvefactory.surrogates.training import Run

FEWEST_POINTS = 20


def fit_paper(
    members: Sequence[PaperModel], walks: Sequence[Response], settings: PaperNetwork, run: Run
) -> dict[str, Any]:
    """Train every network of every member as one batch, each member on its own draw of rows."""
    model = members[0]
    columns = zip(*(_database(model, walk) for walk in walks), strict=True)
    inputs, plastic, *targets = (torch.cat(column) for column in columns)
    tasks = []
    for _ in members:
        if isinstance(model, PlasticI):
            balanced, rows = _draw_classes(plastic, settings.points)
            tasks.append(
                Examples(inputs[balanced], plastic[balanced, None].double(), classify=True)
            )
        else:
            points = settings.points or max(len(inputs), FEWEST_POINTS)
            rows = _draw(torch.ones_like(plastic), points, "")
        tasks += [Examples(inputs[rows], target[rows]) for target in targets]
    batch = Perceptrons(len(tasks), model.input_count, settings.width, 3)
    history = fit_perceptrons(
        batch,
        tasks,
        epochs=settings.epochs,
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        run=run,
    )
    shares = {key: value.chunk(len(members)) for key, value in batch.state_dict().items()}
    for index, member in enumerate(members):
        member.perceptrons.load_state_dict({key: share[index] for key, share in shares.items()})
    best = np.reshape(history.best, (len(members), -1)).mean(axis=0).tolist()
    return {
        "histories": [asdict(history)],
        "points": len(rows),
        "increments": {"elastic": int((~plastic).sum()), "plastic": int(plastic.sum())},
        "validation_loss": dict(zip(model.networks, best, strict=True)),
    }


def _database(model: PaperModel, walk: Response) -> tuple[Tensor, ...]:
    """A row for each increment: the inputs, whether it is plastic (Eq. 17), and the targets."""
    ends = (
        walk.strain[:, :3],
        walk.stress[:, :3] / model.young,
        walk.plastic_work[:, None] / model.young,
        walk.time[:, None],
    )
    change, rise, work, time_step = (torch.tensor(increments(values)) for values in ends)
    strain, stress, history = (
        steps.cumsum(0) - steps for steps in (change, rise, model.history_rise(rise, change, work))
    )
    inputs = torch.cat(model.inputs(strain, stress, history, change, time_step), dim=1)
    return inputs, work[:, 0] > 0, *model.targets(stress, rise, change, work)


def _draw_classes(plastic: Tensor, points: int | None) -> tuple[Tensor, Tensor]:
    """Rows for the classifier, half of each class; and as many plastic rows, for regression."""
    most = min(2 * int((~plastic).sum()), int(plastic.sum()))
    points = points or max(most, FEWEST_POINTS)
    elastic, yielding = _draw(~plastic, points // 2, "elastic "), _draw(plastic, points, "plastic ")
    balanced = torch.cat([elastic, yielding[len(elastic) :]])
    return balanced[torch.randperm(points)], yielding


def _draw(allowed: Tensor, count: int, kind: str) -> Tensor:
    (rows,) = allowed.nonzero(as_tuple=True)
    if len(rows) < count:
        raise InputError(
            f"The training walks hold {len(rows)} {kind}increments, and {count} are needed. "
            "Raise samples.train or loading.increments, or lower the model's points."
        )
    return rows[torch.randperm(len(rows))[:count]]


@torch.no_grad()
def classification_accuracy(model: PlasticI, walks: Sequence[Response]) -> float:
    """The mean of Eq. 27 over the walks, in free-running roll-outs."""

    def classify(
        strain: Tensor, increment: Tensor, time_step: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        plastic = model.yields(model.outputs(strain, increment, time_step, memory))
        return plastic[:, 0], model.advance(strain, increment, time_step, memory)[1]

    packed = Walks.from_paths(walks)
    classes = packed.unpack(torch.cat(list(march(classify, packed, model.rest(len(walks))))))
    labels = (increments(walk.plastic_work) > 0 for walk in walks)
    return float(np.mean([np.mean(a == b) for a, b in zip(classes, labels, strict=True)]))
