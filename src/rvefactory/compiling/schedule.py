"""The order of a tape's instructions, and its loops.

Written out for every point, an element's arithmetic overflows the processor's cache of decoded
instructions. As one loop, each turn waits on its own divisions and roots. So a loop is cut after
each of those into short ones, whose turns the processor overlaps.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from rvefactory.compiling.tape import Operation

INDEX = ir.IntType(32)
SLOW = ("div", "sqrt", "power_of_two")
SHORTEST = 20
"""Operations in a loop. A cut costs a store and a load for each value that crosses it."""

type Values = dict[int, ir.Value]


class Schedule:
    """`instruction(name, operands, detail)` writes one operation on vectors of this type."""

    def __init__(
        self,
        program: dict[int, Operation],
        builder: ir.IRBuilder,
        vector: ir.VectorType,
        instruction: Callable[[str, list[ir.Value], Any], ir.Value],
    ) -> None:
        self.program, self.builder, self.instruction = program, builder, instruction
        self.values: Values = {}
        """By place. That of a column is its address."""
        self.loop_of: dict[int, int] = {}
        self.bodies: dict[int, list[int]] = defaultdict(list)
        self.entries: dict[int, list[tuple[int, int]]] = defaultdict(list)
        """For a value, the columns that hold it, and at which turn."""
        for place, (name, operands, _) in program.items():
            if name == "index":
                self.loop_of[place] = place
            for loop in {self.loop_of[each] for each in operands if each in self.loop_of}:
                if name != "take":
                    self.bodies[loop].append(place)
                if name != "collect":
                    self.loop_of[place] = loop
            if name == "collect":
                self.values[place] = cgutils.alloca_once(builder, vector, self._turns(operands[1]))
            if name == "column":
                self.values[place] = cgutils.alloca_once(builder, vector, len(operands))
                for turn in {turn & self._mask(place) for turn in range(len(operands))}:
                    self.entries[operands[turn]].append((place, turn))

    def write(self) -> None:
        for place, (name, operands, _) in self.program.items():
            if name == "collect":
                self._loop(operands[1], self.bodies.pop(operands[1], []))
            elif place not in self.loop_of:
                self._operation(place, self.values)

    def _loop(self, index: int, body: list[int]) -> None:
        builder, turns = self.builder, self._turns(index)
        last_use = {each: place for place in body for each in self.program[place].operands}
        kept: Values = {}
        for stage in self._stages(body):
            with cgutils.for_range(builder, INDEX(turns)) as loop:
                values = self.values | {index: loop.index}
                for place in stage:
                    for each in self.program[place].operands:
                        if each in kept and each not in values:
                            values[each] = builder.load(builder.gep(kept[each], [loop.index]))
                    self._operation(place, values)
                    if last_use.get(place, place) > stage[-1]:
                        kept[place] = cgutils.alloca_once(builder, values[place].type, turns)
                        builder.store(values[place], builder.gep(kept[place], [loop.index]))

    def _stages(self, body: list[int]) -> list[list[int]]:
        stages: list[list[int]] = [[]]
        for place in body:
            stages[-1].append(place)
            if self.program[place].name in SLOW and len(stages[-1]) > SHORTEST:
                stages.append([])
        return [stage for stage in stages if stage]

    def _operation(self, place: int, values: Values) -> None:
        name, operands, detail = self.program[place]
        builder = self.builder
        if name == "collect":
            address = builder.gep(values[place], [values[operands[1]]])
            builder.store(self._value(operands[0], values), address)
        elif name not in ("column", "take"):
            inputs = [self._value(each, values) for each in operands]
            values[place] = self.instruction(name, inputs, detail)
        for column, turn in self.entries[place]:
            builder.store(self._value(place, values), builder.gep(values[column], [INDEX(turn)]))

    def _value(self, place: int, values: Values) -> ir.Value:
        """A column is read where its entry is needed, so that no register waits with it."""
        name, operands, turn = self.program[place]
        if name != "take":
            return values[place]
        index = values[operands[1]] if turn is None else INDEX(turn)
        index = self.builder.and_(index, INDEX(self._mask(operands[0])))
        return self.builder.load(self.builder.gep(values[operands[0]], [index]))

    def _turns(self, index: int) -> int:
        return self.program[index].detail[0]

    def _mask(self, column: int) -> int:
        """The bits of the turn that a column's entry depends on. Repeats are stored once."""
        name, entries, _ = self.program[column]
        if name == "collect" or len(entries).bit_count() > 1:
            return -1
        bits = [1 << bit for bit in range(len(entries).bit_length() - 1)]
        return sum(b for b in bits if any(e != entries[i ^ b] for i, e in enumerate(entries)))
