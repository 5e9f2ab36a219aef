"""A law's state: the kinds of its parts, and how they are stored as plain numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rvefactory.tensors.scalar import Scalar
from rvefactory.tensors.tensor import Tensor, dot, is_symmetric, rotate

type State = tuple[Any, ...]
"""Numbers, lists of numbers, vectors (3-tuples) and tensors. The last two turn with the material.
"""


@dataclass(frozen=True)
class Fixed:
    """In `initial_state`, marks a vector or a tensor that does not turn with the material."""

    value: Any


@dataclass(frozen=True)
class Part:
    kind: Literal["number", "numbers", "vector", "symmetric", "tensor"]
    size: int
    turns: bool = False

    @staticmethod
    def of(value: Any) -> "Part":
        if isinstance(value, Fixed):
            inner = Part.of(value.value)
            return Part(inner.kind, inner.size)
        if isinstance(value, Tensor):
            return Part("symmetric", 6, True) if is_symmetric(value) else Part("tensor", 9, True)
        if not isinstance(value, tuple | list):
            return Part("number", 1)
        if any(isinstance(member, Tensor | tuple | list) for member in value):
            raise ValueError("a list in the state holds numbers only; make each tensor a part")
        is_vector = isinstance(value, tuple) and len(value) == 3
        return Part("vector", 3, True) if is_vector else Part("numbers", len(value))

    def holding(self, value: Any) -> "Part":
        """The kind that stores both this part and `value`, which `update` returned for it."""
        new = Part.of(value)
        if {self.kind, new.kind} == {"symmetric", "tensor"}:
            return Part("tensor", 9, self.turns)
        if new.size != self.size or isinstance(value, Tensor) != self.is_tensor:
            raise ValueError("update must return a state shaped like initial_state")
        return self

    @property
    def is_tensor(self) -> bool:
        return self.kind in ("symmetric", "tensor")

    def numbers(self, value: Any) -> list[Scalar]:
        value = value.value if isinstance(value, Fixed) else value
        if self.kind == "tensor":
            return [entry for row in value.rows for entry in row]
        if self.kind == "symmetric":
            return value.components
        return [value] if self.kind == "number" else list(value)

    def value(self, numbers: list[Scalar], rotation: Tensor) -> Any:
        if self.kind == "symmetric":
            tensor = Tensor.from_components(numbers)
            return rotate(tensor, rotation) if self.turns else tensor
        if self.kind == "tensor":
            tensor = Tensor(lambda i, j: numbers[3 * i + j])
            return rotation @ tensor @ rotation.T if self.turns else tensor
        if self.kind == "vector":
            vector = tuple(numbers)
            return tuple(dot(row, vector) for row in rotation.rows) if self.turns else vector
        return numbers[0] if self.kind == "number" else numbers


@dataclass(frozen=True)
class StateLayout:
    parts: tuple[Part, ...] = ()

    @staticmethod
    def of(initial: State) -> "StateLayout":
        return StateLayout(tuple(map(Part.of, initial)))

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def holding(self, state: State) -> "StateLayout":
        if len(state) != len(self.parts):
            raise ValueError("update must return a state shaped like initial_state")
        return StateLayout(tuple(map(Part.holding, self.parts, state)))

    def numbers(self, state: State) -> list[Scalar]:
        return [number for own in map(Part.numbers, self.parts, state) for number in own]

    def state(self, numbers: Iterator[Scalar], rotation: Tensor) -> State:
        """From the stored numbers, with its vectors and tensors turned."""
        return tuple(
            part.value([next(numbers) for _ in range(part.size)], rotation) for part in self.parts
        )
