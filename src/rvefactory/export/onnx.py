"""Path and image models as ONNX graphs, for any number of points or images."""

import json
import logging
import sys
import warnings

import onnx
import torch

from rvefactory.export.onnx_paths import path_graph
from rvefactory.export.record import RETRAIN, learned, learned_names, record
from rvefactory.store.datasets import REST
from rvefactory.surrogates.images import novelty
from rvefactory.surrogates.paths.network import PathNetwork
from rvefactory.surrogates.paths.ranges import BOUNDS
from rvefactory.surrogates.storage import Surrogate
from rvefactory.tensors.components import NAMES


def serialised(model: Surrogate) -> bytes:
    entries = record(model)
    if isinstance(model.network, PathNetwork):
        components = learned(model)
        if len(components) < 6 and not model.facts.plane:
            print(
                f"The export takes the strains {learned_names(model)} only, and is not for general "
                f"3-D use. For that: {RETRAIN}.",
                file=sys.stderr,
            )
        graph = path_graph(model.network, components)
        entries["components"] = [NAMES[index] for index in components]
        entries["bounds"] = BOUNDS
    else:
        graph = _image_graph(model)
        entries["bounds"] = list(model.facts.ranges)
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in entries.items()})
    return graph.SerializeToString()


class _FromLabels(torch.nn.Module):
    """Takes the study's own labels, where the network takes their places in a list."""

    def __init__(self, model: Surrogate) -> None:
        super().__init__()
        self.network, self.facts, self.phases = model.network, model.facts, model.facts.phase_labels

    def forward(self, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        places = torch.full_like(labels, len(self.phases) - 1 if self.phases[-1] == REST else -1)
        for place, label in enumerate(self.phases):
            places = torch.where(labels == label, place, places)
        result = self.network(places.clamp(min=0).to(torch.uint8))
        used = novelty.used(novelty.measure(places, self.facts), self.facts.ranges)
        unknown = places.flatten(1).amin(1, keepdim=True) < 0
        return (
            torch.where(unknown.reshape(-1, *[1] * (result.ndim - 1)), torch.nan, result),
            torch.where(unknown, torch.inf, used),
        )


def _image_graph(model: Surrogate) -> onnx.ModelProto:
    example = torch.zeros(5, *model.facts.shape, dtype=torch.int32)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _FromLabels(model).eval(),
            (example,),
            input_names=["labels"],
            output_names=[
                "constants" if model.settings.type == "paper_cnn" else "stiffness",
                "range_used",
            ],
            dynamic_shapes=[{0: "images"}],
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    return program.model_proto
