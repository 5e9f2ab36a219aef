"""From a tape to a numba function that runs it on several voxels at once.

numba's own vectoriser gives up on loops as long as an element's, so the tape is written out
in vector instructions. Arrays with a value for each voxel have the shape (blocks, slots, LANES).
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rvefactory.compiling import compiled, digest
from rvefactory.fem.tape import Operation, Tape

LANES = 4
BLOCKED = ("corners", "parameters", "old", "new", "totals")
FLAT = ("uniform", "displacement", "step", "force")
SIGNATURE = f"void(Tuple((i4[:,:,::1]{', f8[:,:,::1]' * 4}{', f8[::1]' * 4})))"

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(32)
_VECTOR = ir.VectorType(_DOUBLE, LANES)
_programs: dict[str, dict[int, Operation]] = {}


def compile_tape(tape: Tape) -> Callable[..., None]:
    """A function of the tuple BLOCKED + FLAT. An array of one block serves every block."""
    program = tape.needed()
    # The name comes from the arithmetic itself, so an edited law never runs stale code.
    key = digest(program, Path(__file__).read_text())
    _programs[key] = program

    def kernel(arrays: tuple) -> None:
        _run(key, arrays)  # type: ignore[call-arg]

    kernel.__qualname__ = f"kernel_{key}"
    return compiled(SIGNATURE)(kernel)


@intrinsic(prefer_literal=True)
def _run(_: Any, key: Any, arrays: Any) -> tuple:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> None:
        members = zip(arrays, cgutils.unpack_tuple(builder, arguments[1]), strict=True)
        structs = [context.make_array(kind)(context, builder, value) for kind, value in members]
        named = dict(zip(BLOCKED + FLAT, structs, strict=True))
        with cgutils.for_range(builder, builder.extract_value(named["corners"].shape, 0)) as loop:
            _Block(builder, named, loop.index).emit(_programs[key.literal_value])

    return types.void(key, arrays), generate


class _Block:
    """Writes the instructions for one block of voxels."""

    def __init__(self, builder: ir.IRBuilder, arrays: dict[str, Any], block: ir.Value) -> None:
        self.builder = builder
        self.starts = {name: array.data for name, array in arrays.items()}
        self.nodes: dict[tuple, list[ir.Value]] = {}
        for name in BLOCKED:
            blocks, slots, lanes = cgutils.unpack_tuple(builder, arrays[name].shape)
            own = builder.select(builder.icmp_signed("<", block, blocks), block, block.type(0))
            offset = builder.mul(own, builder.mul(slots, lanes))
            self.starts[name] = builder.gep(self.starts[name], [offset])

    def emit(self, program: dict[int, Operation]) -> None:
        values: dict[int, ir.Value] = {}
        for place, (name, operands, detail) in program.items():
            values[place] = self.instruction(name, [values[index] for index in operands], detail)

    def instruction(self, name: str, operands: list[ir.Value], detail: Any) -> ir.Value:
        builder = self.builder
        match name:
            case "add" | "sub" | "mul" | "div" | "neg":
                return getattr(builder, f"f{name}")(*operands, flags=["contract", "nsz"])
            case "<" | "<=" | "==" | "!=":
                return builder.fcmp_ordered(name, *operands)
            case "where":
                return builder.select(*operands)
            case "sqrt" | "exp" | "log" | "fabs":
                kind = ir.FunctionType(_VECTOR, [_VECTOR])
                symbol = f"llvm.{name}.v{LANES}f64"
                return builder.call(
                    cgutils.get_or_insert_function(builder.module, kind, symbol), operands
                )
            case "constant":
                return _VECTOR([detail] * LANES)
            case "uniform":
                return self.pack(
                    [builder.load(self.pointer("uniform", _INDEX(detail), _DOUBLE))] * LANES
                )
            case "load":
                return builder.load(self.slot(*detail), align=8)
            case "store":
                return builder.store(operands[0], self.slot(*detail), align=8)
            case "gather":
                return self.gather(*detail)
            case "scatter":
                return self.scatter(detail, operands)
        raise ValueError(f"unknown operation {name}")

    def pointer(self, array: str, index: ir.Value, kind: ir.Type) -> ir.Value:
        address = self.builder.gep(self.starts[array], [index])
        return self.builder.bitcast(address, kind.as_pointer())

    def slot(self, array: str, slot: int) -> ir.Value:
        return self.pointer(array, _INDEX(slot * LANES), _VECTOR)

    def node(self, array: str, corner: int, lane: int, dimension: int) -> ir.Value:
        first = self.builder.load(self.pointer("corners", _INDEX(corner * LANES + lane), _INDEX))
        return self.pointer(array, first, ir.VectorType(_DOUBLE, dimension))

    def pack(self, numbers: list[ir.Value]) -> ir.Value:
        vector = ir.VectorType(_DOUBLE, len(numbers))(ir.Undefined)
        for lane, number in enumerate(numbers):
            vector = self.builder.insert_element(vector, number, _INDEX(lane))
        return vector

    def gather(self, array: str, corner: int, axis: int, dimension: int) -> ir.Value:
        if (array, corner) not in self.nodes:
            pointers = [self.node(array, corner, lane, dimension) for lane in range(LANES)]
            self.nodes[array, corner] = [self.builder.load(at, align=8) for at in pointers]
        nodes = self.nodes[array, corner]
        return self.pack([self.builder.extract_element(node, _INDEX(axis)) for node in nodes])

    def scatter(self, corner: int, components: list[ir.Value]) -> None:
        builder = self.builder
        for lane in range(LANES):  # one by one, since two lanes may share a node
            at = self.node("force", corner, lane, len(components))
            added = self.pack([builder.extract_element(part, _INDEX(lane)) for part in components])
            builder.store(builder.fadd(builder.load(at, align=8), added), at, align=8)
