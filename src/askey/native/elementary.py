"""exp, log and tanh on lanes, accurate to a few units in the last place of either precision."""

from functools import reduce
from math import factorial, inf, nan
from math import log as scalar_log
from typing import Any

import numpy as np

from .lanes import Vector, absolute, lanewise

_LN2 = scalar_log(2)
_LN2_HEAD = 0.693359375  # so short that its product with an exponent is exact
_LN2_TAIL = -2.1219444005469058e-4


def _format(x: Vector) -> Any:
    return np.finfo(np.float32 if x.single else np.float64)


def _horner(x: Vector, coefficients: list[Any]) -> Any:
    return reduce(lambda tail, coefficient: tail * x + coefficient, coefficients[::-1])


def _split_exponential(x: Vector) -> tuple[Vector, Vector, Vector]:
    """(2^n, r, s) with e^x = 2^n (1 + r s), for x whose exponential is a normal number."""
    floats = _format(x)
    # Adding this rounds to a whole number, and leaves the biased exponent in the low bits.
    rounder = 1.5 * 2.0**floats.nmant + floats.maxexp - 1
    rounded = x * (1 / _LN2) + rounder
    n = rounded - rounder
    r = x - n * _LN2_HEAD - n * _LN2_TAIL
    series = _horner(r, [1 / factorial(k + 1) for k in range(6 if x.single else 12)])
    return (rounded.bits() << int(floats.nmant)).floats(), r, series


@lanewise
def exp(x: Vector) -> Vector:
    """Flushes to zero well above the subnormal numbers, on which some processors crawl."""
    power, r, series = _split_exponential(x)
    lowest, highest = (-70.0, 88.0) if x.single else (-690.0, 709.0)
    return (x < lowest).choose(0.0, (x > highest).choose(inf, power * (r * series + 1.0)))


@lanewise
def tanh(x: Vector) -> Vector:
    size = absolute(x)
    power, r, series = _split_exponential((size > 20.0).choose(20.0, size) * 2.0)
    expm1 = power * (r * series) + (power - 1.0)
    value = expm1 / (expm1 + 2.0)
    return (x < 0.0).choose(0.0 - value, value)


@lanewise
def log(x: Vector) -> Vector:
    """By x = 2^n m and log m = 2 atanh((m - 1) / (m + 1)). Subnormal numbers count as zero."""
    floats = _format(x)
    digits, bias = int(floats.nmant), floats.maxexp - 1
    # The exponent's bits become a float by sitting in the mantissa of 2^digits.
    n = (x.bits() >> digits | bias + digits << digits).floats() - (2.0**digits + bias)
    m = (x.bits() & (1 << digits) - 1 | bias << digits).floats()
    large = m > 2**0.5
    n, m = large.choose(n + 1.0, n), large.choose(m * 0.5, m)
    s = (m - 1.0) / (m + 1.0)
    value = n * _LN2 + s * _horner(s * s, [2 / (2 * k + 1) for k in range(5 if x.single else 10)])
    value = (x < float(floats.tiny)).choose(-inf, (x < inf).choose(value, x))
    return (x < 0.0).choose(nan, value)
