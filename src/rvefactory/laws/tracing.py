"""What a law does, found by running it once on symbols."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from rvefactory.compiling.tape import Tape
from rvefactory.errors import InputError
from rvefactory.laws.base import Law, LawFile, Motion
from rvefactory.laws.files import blame
from rvefactory.laws.parameters import FileField, RandomField
from rvefactory.laws.state import StateLayout
from rvefactory.tensors.scalar import Scalar, where
from rvefactory.tensors.tensor import IDENTITY, Tensor


@dataclass(frozen=True)
class Traced:
    layout: StateLayout
    digest: str
    """Of the arithmetic, with the parameters as symbols."""
    reads: frozenset[str]
    """Which members of `Motion` the results depend on."""


@contextmanager
def blaming(law: Law) -> Iterator[None]:
    """An exception in a user's law becomes a message with its line in their file."""
    try:
        yield
    except Exception as error:
        if not isinstance(law.law, LawFile) or isinstance(error, InputError):
            raise
        raise InputError(f"{law.law.file}: {blame(error, law.law.file)}") from None


def trace_law(law: Law) -> Traced:
    """`law` has been through `on_voxels`.

    A tensor is stored as six numbers only if the arithmetic shows that it stays symmetric.
    """
    with blaming(law):
        layout = None
        while (traced := _trace(law, layout)).layout != layout:
            layout = traced.layout
        return traced


def _trace(law: Law, layout: StateLayout | None) -> Traced:
    tape, slots = Tape(), count()

    def given(name: str) -> Scalar:
        return tape.record("load", detail=(name, next(slots)))

    def symmetric(name: str) -> Tensor:
        return Tensor.from_components([given(name) for _ in range(6)])

    law = law.map_parameters(lambda name, _: given(f"parameter {name}"))
    initial = law.initial_state()
    layout = layout or StateLayout.of(initial)
    motion = Motion(
        symmetric("increment"),
        given("dt"),
        given("volume_ratio"),
        symmetric("stretch"),
        Tensor(lambda i, j: given("gradient")),
    )
    update = law.update(motion, layout.state((given("state") for _ in count()), IDENTITY))
    layout = layout.holding(update.state)
    results = [
        *(entry for row in update.stress.rows for entry in row),
        *layout.numbers(update.state),
        *layout.numbers(initial),
        *law.elastic_stress(symmetric("strain")).components,
        update.plastic_work,
        update.viscous_loss,
        where(update.converged, 1.0, 0.0),
    ]
    for slot, value in enumerate(results):
        tape.write("store", value, detail=("results", slot))
    program = tape.needed()
    text = repr((program, layout, law.elastic, law.exact, law.radial, law.rate_dependent))
    reads = frozenset(detail[0] for name, _, detail in program.values() if name == "load")
    return Traced(layout, hashlib.sha256(text.encode()).hexdigest()[:16], reads)


def typical(law: Law) -> Law:
    """The law of a cell's settings at one voxel of label 0. Parameters in files are NaN."""

    def mean(_: str, value: Any) -> float:
        if isinstance(value, FileField):
            return math.nan
        return value.mean if isinstance(value, RandomField) else value

    with blaming(law):
        return law.map_parameters(mean).on_voxels(np.zeros(1, int), 0)


def arithmetic(law: Law) -> str:
    """A digest of what the law of a cell's settings computes, wherever its code and data lie."""
    return trace_law(typical(law)).digest


def depends_on_time(law: Law) -> bool:
    """A user's law that reads `dt` does, even if it does not say so."""
    if law.rate_dependent or not isinstance(law.law, LawFile):
        return law.rate_dependent
    return "dt" in trace_law(typical(law)).reads
