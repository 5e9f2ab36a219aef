"""Path and image models as ONNX graphs, for any number of points or images."""

import json
import logging
import sys
import warnings

import onnx
import torch

from rvefactory.components import NAMES
from rvefactory.export.onnx_paths import path_graph
from rvefactory.export.record import RETRAIN, learned, learned_names, record
from rvefactory.surrogates.paths.network import PathNetwork
from rvefactory.surrogates.storage import Surrogate


def serialised(model: Surrogate) -> bytes:
    entries = record(model)
    if isinstance(model.network, PathNetwork):
        components = learned(model)
        if len(components) < 6 and not model.facts["plane"]:
            print(
                f"The export takes the strains {learned_names(model)} only, and is not for general "
                f"3-D use. For that: {RETRAIN}.",
                file=sys.stderr,
            )
        graph = path_graph(model.network, components)
        entries["components"] = [NAMES[index] for index in components]
    else:
        graph = _image_graph(model)
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in entries.items()})
    return graph.SerializeToString()


def _image_graph(model: Surrogate) -> onnx.ModelProto:
    example = torch.zeros(2, *model.facts["shape"], dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model.network,
            (example,),
            input_names=["labels"],
            output_names=["stiffness"],
            dynamic_shapes=[{0: "images"}],
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    return program.model_proto
