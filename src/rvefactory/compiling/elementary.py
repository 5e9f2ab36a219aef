"""exp and log of a symbol, as arithmetic. The C library would take the lanes one at a time."""

import math
from itertools import zip_longest

from rvefactory.tensors.scalar import Scalar, maximum, minimum, where

_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
"""ln 2 in two parts. Whole multiples of the first are exact."""


def exp(x: Scalar) -> Scalar:
    """2^k exp(r), with |r| at most ln 2 / 2."""
    bounded = minimum(709.0, maximum(-708.0, x))
    k = x.tape.record("rint", bounded / math.log(2))
    r = bounded - k * _LN2_HIGH - k * _LN2_LOW
    series = _polynomial(r, [1 / math.factorial(n) for n in range(14)])
    return where(x < -708, 0.0, where(x > 709, math.inf, x.tape.record("power_of_two", k) * series))


def log(x: Scalar) -> Scalar:
    """k ln 2 + 2 artanh((m - 1) / (m + 1)), with x = 2^k m and m within a factor sqrt(2) of 1."""
    k = x.tape.record("exponent", x * 2**0.5)
    power = x.tape.record("power_of_two", k)
    z = (x - power) / (x + power)
    result = k * math.log(2) + z * _polynomial(z * z, [2 / n for n in range(1, 21, 2)])
    return where(x > 1e-307, result, where(x >= 0, -math.inf, math.nan))


def _polynomial(x: Scalar, coefficients: list[Scalar]) -> Scalar:
    """In pairs of terms, which need not wait for each other."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = zip_longest(coefficients[::2], coefficients[1::2], fillvalue=0.0)
    return _polynomial(x * x, [even + odd * x for even, odd in pairs])
