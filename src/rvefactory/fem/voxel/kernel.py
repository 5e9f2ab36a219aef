"""The compiled residual of one material: gather, element, law, scatter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Literal

from rvefactory.compiling.tape import Loop, Tape
from rvefactory.config.phases import blame
from rvefactory.errors import InputError
from rvefactory.fem.voxel.blocks import compile_blocks
from rvefactory.fem.voxel.element import Element
from rvefactory.fem.voxel.kinematics import finite_strain, linear, small_strain
from rvefactory.laws import Law, Motion, State, Tensor, Update, minimum
from rvefactory.laws.base import LawFile
from rvefactory.laws.linear import elasticity
from rvefactory.tensors.scalar import Scalar
from rvefactory.tensors.tensor import dot, rotate

type Mode = Literal["linear", "small", "finite"]
"""`linear` applies the initial stiffness to the increment alone."""

STRESS, PLASTIC_WORK, VISCOUS_LOSS, VOLUME, VOLUME_RATIO_MIN = slice(0, 6), 6, 7, 8, 9
TOTALS = 10


@dataclass(frozen=True)
class Kernel:
    """`parameters` holds each voxel's weight, then the law's parameters in their order.

    `uniform` holds the mean displacement gradient, its increment (both by rows) and dt.
    """

    run: Callable[..., None]
    stateful: bool
    """Does the history hold the law's state, point after point?"""
    recalled: int
    """How many more numbers, zero at first, follow it."""


_kernels: dict[tuple, Kernel] = {}


def kernel_for(law: Law, element: Element, mode: Mode) -> Kernel:
    key = (type(law), repr(law.map_parameters(lambda *_: 0.0)), element, mode)
    if key not in _kernels:
        try:
            tape, stateful, recalled = _trace(law, element, mode)
        except Exception as error:
            if not isinstance(law.law, LawFile):
                raise
            raise InputError(f"{law.law.file}: {blame(error, law.law.file)}") from None
        _kernels[key] = Kernel(compile_blocks(tape), stateful, recalled)
    return _kernels[key]


def flatten(state: State) -> list[Scalar]:
    return [
        number
        for part in state
        for number in (
            part.components
            if isinstance(part, Tensor)
            else part
            if isinstance(part, tuple)
            else [part]
        )
    ]


def _turned(template: State, numbers: Iterator[Scalar], rotation: Tensor) -> State:
    """A state shaped like `template`, with its vectors and tensors turned."""
    state: list = []
    for part in template:
        if isinstance(part, Tensor):
            state.append(
                rotate(Tensor.from_components([next(numbers) for _ in range(6)]), rotation)
            )
        elif isinstance(part, tuple):
            vector = tuple(next(numbers) for _ in range(3))
            state.append(tuple(dot(row, vector) for row in rotation.rows))
        else:
            state.append(next(numbers))
    return tuple(state)


def _each_point(tape: Tape, function: Callable[..., tuple], *lists: list) -> list[list]:
    """Record `function` once, as a loop. Its arguments and results are numbers or tensors."""
    loop = Loop(tape, len(lists[0]))

    def take(values: list) -> Scalar:
        if not isinstance(values[0], Tensor):
            return loop.take(values)
        return Tensor(lambda i, j: loop.take([value[i, j] for value in values]))

    def results(value: Scalar) -> list:
        if not isinstance(value, Tensor):
            return loop.results(value)
        entries = Tensor(lambda i, j: loop.results(value[i, j]))
        return [Tensor(lambda i, j, q=q: entries[i, j][q]) for q in range(loop.count)]  # type: ignore[misc]

    return [results(value) for value in function(loop.index, *map(take, lists))]


def _trace(law: Law, element: Element, mode: Mode) -> tuple[Tape, bool, int]:
    stateless = mode == "linear" or (mode == "small" and law.elastic)
    tape, slots = Tape(), count()

    def load(array: str, slot: int) -> Scalar:
        return tape.record("load", detail=(array, slot))

    def gradient(array: str, first: int) -> list[Tensor]:
        axes = range(element.dimension)
        field = [
            [tape.record("gather", detail=(array, c, axis, len(axes))) for c in element.points]
            for axis in axes
        ]
        mean, *modes = element.gradient(field)
        return [
            mean + Tensor(lambda i, j: tape.record("uniform", detail=first + 3 * i + j)),
            *modes,
        ]

    def recall(value: Scalar) -> Scalar:
        slot = recalled.setdefault(value.place, len(element.points) * size + len(recalled))
        before = load("old", slot)  # first, since old and new may be one array
        tape.write("store", value, detail=("new", slot))
        return before

    def respond(point: Scalar, motion: Motion, rotation: Tensor) -> Update:
        old = (tape.record("old", point, detail=(size, slot)) for slot in count())
        update = law.update(motion, _turned(template, old, rotation))
        if len(new := flatten(update.state)) != size:
            raise ValueError("update must return a state shaped like initial_state")
        for slot, number in enumerate(new):
            tape.write("new", number, point, detail=(size, slot))
        return update

    weight = load("parameters", next(slots))
    law = law.map_parameters(lambda *_: load("parameters", next(slots)))
    template = () if stateless else law.initial_state()
    size, recalled = len(flatten(template)), dict[int, int]()
    change, dt = gradient("step", 9), tape.record("uniform", detail=18)
    total = [a + b for a, b in zip(gradient("displacement", 0), change, strict=True)]
    each = partial(_each_point, tape)
    if stateless:
        stress = elasticity(law, element.plane_stress)
        voxel = linear(element, change if mode == "linear" else total, stress)
    elif mode == "small":
        voxel = small_strain(element, total, change, dt, respond, each)
    else:
        voxel = finite_strain(element, total, change, dt, respond, each, recall)

    forces = element.forces(voxel.piola)
    for corner in element.points:
        tape.write("scatter", *(weight * force[corner] for force in forces), detail=corner)
    means = [
        *voxel.kirchhoff.components,
        voxel.plastic_work,
        voxel.viscous_loss,
        voxel.volume_ratio,
    ]
    totals = [load("totals", slot) + weight * mean for slot, mean in enumerate(means)]
    totals.append(minimum(voxel.volume_ratio_min, load("totals", VOLUME_RATIO_MIN)))
    for slot, value in enumerate(totals):
        tape.write("store", value, detail=("totals", slot))
    return tape, not stateless, len(recalled)
