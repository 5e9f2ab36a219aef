"""Reverse-mode derivatives of recorded arithmetic, recorded on the same tape."""

from collections import defaultdict
from collections.abc import Sequence

from rvefactory.compiling.tape import Symbol
from rvefactory.tensors.scalar import Scalar, where


def gradient(total: Symbol, inputs: Sequence[Symbol]) -> list[Scalar]:
    """The derivative of `total` by each of the inputs, which are loads."""
    symbols = total.tape.symbols()
    slopes: dict[int, Scalar] = defaultdict(float, {total.place: 1.0})
    for place in reversed(range(total.place + 1)):
        name, places, _ = total.tape.operations[place]
        if places and place in slopes:
            operands = [symbols[each] for each in places]
            parts = _chain_rule(name, operands, symbols[place], slopes[place])
            for each, part in zip(places, parts, strict=True):
                if part is not None:
                    slopes[each] += part
    return [slopes[symbol.place] for symbol in inputs]


def _chain_rule(name: str, operands: list[Symbol], result: Symbol, slope: Scalar) -> tuple:
    match name:
        case "add":
            return slope, slope
        case "sub":
            return slope, -slope
        case "neg":
            return (-slope,)
        case "mul":
            return slope * operands[1], slope * operands[0]
        case "div":  # a tape divides nothing but 1
            return None, -slope * result * result
        case "sqrt":
            return (slope / result / 2,)
        case "where":
            return None, where(operands[0], slope, 0.0), where(operands[0], 0.0, slope)
    raise ValueError(f"no derivative is written for {name}")
