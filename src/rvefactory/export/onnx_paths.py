"""Translates a path model's graph into ONNX, in double precision, with a leading axis of points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch.fx import GraphModule

from rvefactory.export.tracing import Operand, Translator, Value, shape_of, trace_update, unrepeated
from rvefactory.surrogates.paths.network import PathNetwork
from rvefactory.surrogates.paths.ranges import BOUNDS

OPSET, IR_VERSION = 18, 8
OPERATORS = {"maximum": "Max", "minimum": "Min", "logical_and": "Mul"}
"""The others have PyTorch's name, with a capital."""
COMPARISONS = {
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}


def path_graph(network: PathNetwork, components: list[int]) -> onnx.ModelProto:
    """Only the strain `components` are inputs, and columns of the tangent."""
    graph = _Graph(trace_update(network, components))
    shapes = {"strain_increment": [len(components)], "time_step": [], "state": [network.state_size]}
    values = graph.run(*map(graph.input, shapes, shapes.values()))
    results = dict(zip(("stress", "tangent", "new_state"), values, strict=True))
    state = results["new_state"]
    results["range_used"] = Value(state.block, state.addresses[-len(BOUNDS) :])
    for name, result in results.items():
        graph.node("Identity", graph.for_each_point(result), output=name)
    inputs, outputs = (
        [
            helper.make_tensor_value_info(n, TensorProto.DOUBLE, ["points", *s])
            for n, s in group.items()
        ]
        for group in (shapes, {name: shape_of(result) for name, result in results.items()})
    )
    return helper.make_model(
        helper.make_graph(graph.nodes, "update", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )


class _Graph(Translator):
    def __init__(self, graph: GraphModule) -> None:
        super().__init__(graph)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def pointwise(self, result: Value, name: str, operands: Sequence[Operand]) -> None:
        inputs = [self.read(operand, len(shape_of(result)), whole=False) for operand in operands]
        if name == "where":
            inputs[0] = self.node("Cast", inputs[0], to=TensorProto.BOOL)
        if name in COMPARISONS:
            made = self.node("Cast", self.node(COMPARISONS[name], *inputs), to=TensorProto.DOUBLE)
        else:
            made = self.node(OPERATORS.get(name, name.capitalize()), *inputs)
        self.node("Expand", made, self.constant([1, *shape_of(result)]), output=_name(result))

    def product(self, result: Value, left: Operand, right: Operand) -> None:
        if isinstance(right, Value) or len(shape_of(right)) == 2:
            self.node("MatMul", self.read(left), self.read(right), output=_name(result))
            return
        # With the points as its rows, each constant matrix takes one large product.
        rows = self.node("Transpose", self.read(left), perm=[2, 1, 0, 3])
        made = self.node("MatMul", rows, self.read(right))
        self.node("Transpose", made, perm=[2, 1, 0, 3], output=_name(result))

    def reduce(self, result: Value, name: str, terms: Value) -> None:
        axes = self.constant(1 + np.flatnonzero(np.equal(shape_of(result), 1)))
        self.node(
            {"sum": "ReduceSum", "amax": "ReduceMax"}[name],
            self.read(terms),
            axes,
            output=_name(result),
        )

    def join(self, result: Value, parts: Sequence[Operand], axis: int) -> None:
        self.node("Concat", *map(self.for_each_point, parts), axis=axis + 1, output=_name(result))

    def input(self, name: str, shape: list[int]) -> Value:
        value = self.allocate(shape)
        self.node("Identity", name, output=_name(value))
        return value

    def node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, values: object) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, order="C"), name))
        return name

    def read(self, operand: Operand, rank: int = 0, whole: bool = True) -> str:
        """With at least `rank` axes after the points'. Unless `whole`, it may need broadcasting."""
        varies = isinstance(operand, Value)
        entries = operand.addresses if varies else torch.as_tensor(operand, dtype=torch.float64)  # type: ignore[union-attr]
        entries = entries.detach()[(None,) * (rank - entries.ndim)]
        array = (entries if whole else unrepeated(entries)).numpy()
        if not isinstance(operand, Value):
            return self.constant(array)
        size = int(np.prod(self.blocks[operand.block]))
        if np.array_equal(array.ravel(), np.arange(size)):
            return self.node("Reshape", _name(operand), self.constant([0, *array.shape]))
        flat = self.node("Reshape", _name(operand), self.constant([0, size]))
        return self.node("Gather", flat, self.constant(array), axis=1)

    def for_each_point(self, operand: Operand) -> str:
        if isinstance(operand, Value):
            return self.read(operand)
        shape = (self.node("Shape", "time_step"), self.constant(shape_of(operand)))
        return self.node("Expand", self.read(operand), self.node("Concat", *shape, axis=0))


def _name(value: Value) -> str:
    return f"block{value.block}"
