"""The compiled residual of one material: gather, element, law, scatter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import count
from typing import Literal

from rvefactory.config.phases import blame
from rvefactory.errors import InputError
from rvefactory.fem.element import Element
from rvefactory.fem.kinematics import finite_strain, small_strain
from rvefactory.fem.simd import compile_tape
from rvefactory.fem.tape import Tape
from rvefactory.laws import Law, Motion, State, Tensor, Update, minimum
from rvefactory.laws.base import LawFile
from rvefactory.laws.linear import elasticity
from rvefactory.laws.scalar import Scalar
from rvefactory.laws.tensor import dot, rotate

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


_kernels: dict[tuple, Kernel] = {}


def kernel_for(law: Law, element: Element, mode: Mode) -> Kernel:
    key = (type(law), repr(law.map_parameters(lambda *_: 0.0)), element, mode)
    if key not in _kernels:
        stateful = mode == "finite" or (mode == "small" and not law.elastic)
        try:
            tape = _trace(law, element, mode, stateful)
        except Exception as error:
            if not isinstance(law.law, LawFile):
                raise
            raise InputError(f"{law.law.file}: {blame(error, law.law.file)}") from None
        _kernels[key] = Kernel(compile_tape(tape), stateful)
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


def _trace(law: Law, element: Element, mode: Mode, stateful: bool) -> Tape:
    tape, slots = Tape(), count()

    def load(array: str, slot: int) -> Scalar:
        return tape.record("load", detail=(array, slot))

    def gradients(array: str, first: int) -> list[Tensor]:
        axes = range(element.dimension)
        field = [
            [
                tape.record("gather", detail=(array, corner, axis, len(axes)))
                for corner in element.points
            ]
            for axis in axes
        ]
        mean = Tensor(lambda i, j: tape.record("uniform", detail=first + 3 * i + j))
        return [gradient + mean for gradient in element.gradients(field)]

    def respond(point: int, motion: Motion, rotation: Tensor) -> Update:
        if not stateful:
            return Update(elasticity(law, element.plane_stress)(motion.increment))
        template = law.initial_state()
        size = len(flatten(template))
        old = (load("old", slot) for slot in count(point * size))
        update = law.update(motion, _turned(template, old, rotation))
        if len(new := flatten(update.state)) != size:
            raise ValueError("update must return a state shaped like initial_state")
        for slot, number in enumerate(new, point * size):
            tape.write("store", number, detail=("new", slot))
        return update

    weight = load("parameters", next(slots))
    law = law.map_parameters(lambda *_: load("parameters", next(slots)))
    before, change = gradients("displacement", 0), gradients("step", 9)
    if mode == "small" and not stateful:  # without a memory, the whole strain is the increment
        change = [a + b for a, b in zip(before, change, strict=True)]
    kinematics = finite_strain if mode == "finite" else small_strain
    points = kinematics(element, before, change, tape.record("uniform", detail=18), respond)

    forces = element.forces([point.piola for point in points])
    for corner in element.points:
        tape.write("scatter", *(weight * force[corner] for force in forces), detail=corner)
    rows = [
        [*p.kirchhoff.components, p.plastic_work, p.viscous_loss, p.volume_ratio] for p in points
    ]
    totals = [
        load("totals", slot) + weight * sum(column)
        for slot, column in enumerate(zip(*rows, strict=True))
    ]
    if mode == "finite":
        totals.append(
            reduce(minimum, [p.volume_ratio for p in points], load("totals", VOLUME_RATIO_MIN))
        )
    for slot, total in enumerate(totals):
        tape.write("store", total, detail=("totals", slot))
    return tape
