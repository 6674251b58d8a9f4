"""Askey-Wilson polynomials by recurrence, with their weight and norm.

With x = cos t and |q| < 1,

    phi_n = 4phi3(q^-n, abcd q^(n-1), a e^it, a e^-it; ab, ac, ad | q; q)
    p_n   = a^-n (ab, ac, ad; q)_n phi_n

The series cancels badly in floating point, so both are evaluated as three-term recurrences.
"""

from itertools import combinations
from math import ceil, isfinite, log, prod
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["Step", "askey_wilson", "evaluate", "norm", "q_pochhammer", "recurrence", "weight"]


class Step(NamedTuple):
    """One step of a recurrence: P_(n+1) = (u x - v) P_n - w P_(n-1), from P_0 = 1."""

    u: float
    v: float
    w: float


def askey_wilson(
    n: int,
    x: ArrayLike,
    a: float,
    b: float,
    c: float,
    d: float,
    q: float,
    *,
    form: str = "p",
    association: float = 0.0,
) -> np.ndarray:
    """The Askey-Wilson polynomial of order `n` at `x`.

    `form` is "p" for p_n, which is symmetric in a, b, c, d, or "phi" for the bare series phi_n.
    A non-zero `association` alpha gives the associated polynomials, whose recurrence has
    n + alpha in place of n.
    """
    return evaluate(recurrence(n, a, b, c, d, q, form=form, association=association), x)[-1]


def evaluate(steps: list[Step], x: ArrayLike) -> np.ndarray:
    """P_0(x), ..., P_n(x) for a recurrence of n steps, stacked along a new first axis."""
    x = np.asarray(x, dtype=float)
    values = [np.zeros_like(x), np.ones_like(x)]
    for u, v, w in steps:
        values.append((u * x - v) * values[-1] - w * values[-2])
    return np.stack(values[1:])


def recurrence(
    n: int,
    a: float,
    b: float,
    c: float,
    d: float,
    q: float,
    *,
    form: str = "p",
    association: float = 0.0,
) -> list[Step]:
    """The `n` steps that lead to `askey_wilson(n, ...)`."""
    check_order(n)
    _check_parameters(a, b, c, d, q)
    if form not in ("p", "phi"):
        raise ValueError(f"form must be 'p' or 'phi', got {form!r}.")
    if not association >= 0 or (q < 0 and association % 1):
        raise ValueError(
            f"association must be at least 0, and whole when q < 0; got {association!r}."
        )
    a, b, c, d, q = map(float, (a, b, c, d, q))  # Python floats raise on division by zero
    try:
        steps = [_step(k + association, a, b, c, d, q) for k in range(n)]
        if form == "p":
            return steps
        # phi_(k+1) / p_(k+1) is phi_k / p_k times this ratio.
        ratios = [a / prod(1 - a * e * q ** (k + association) for e in (b, c, d)) for k in range(n)]
    except ZeroDivisionError:
        raise ValueError(
            f"The recurrence divides by zero at (a, b, c, d, q) = {(a, b, c, d, q)}: "
            "a product of the parameters is a power of 1/q."
        ) from None
    return [
        Step(u * ratio, v * ratio, w * ratio * before)
        for (u, v, w), ratio, before in zip(steps, ratios, [0.0, *ratios], strict=False)
    ]


def _step(n: float, a: float, b: float, c: float, d: float, q: float) -> Step:
    """A p_(n+1) = (2x - B) p_n - C p_(n-1), in a form that divides by neither a nor q."""
    e1, e3, e4 = (sum(map(prod, combinations((a, b, c, d), k))) for k in (1, 3, 4))
    if n == 0:
        return Step(2 * (1 - e4), e1 - e3, 0.0)

    def D(k: float) -> float:
        return 1 - e4 * q**k

    Q = q ** (n - 1)
    A = D(n - 1) / (D(2 * n - 1) * D(2 * n))
    B = (1 + e4 * q ** (2 * n - 1)) * (q * e1 + e3) - Q * (1 + q) * (e4 * e1 + q * e3)
    B *= Q / (D(2 * n - 2) * D(2 * n))
    C = (1 - q**n) * prod(1 - s * t * Q for s, t in combinations((a, b, c, d), 2))
    C /= D(2 * n - 2) * D(2 * n - 1)
    return Step(2 / A, B / A, C / A)


def weight(x: ArrayLike, a: float, b: float, c: float, d: float, q: float) -> np.ndarray:
    """w(x), for which (1 / 2 pi) int_0^pi w(cos t) p_m p_n dt is `norm(n)` if m = n, else 0."""
    _check_parameters(a, b, c, d, q, orthogonal=True)
    x = np.asarray(x, dtype=float)
    if not np.all(np.abs(x) <= 1):
        raise ValueError("The weight is defined for x in [-1, 1].")
    turn = np.exp(1j * np.arccos(x))
    return (
        np.abs(q_pochhammer(turn**2, q) / prod(q_pochhammer(e * turn, q) for e in (a, b, c, d)))
        ** 2
    )


def norm(n: int, a: float, b: float, c: float, d: float, q: float) -> float:
    """h_n, the squared norm of p_n under `weight`."""
    check_order(n)
    _check_parameters(a, b, c, d, q, orthogonal=True)
    e4 = a * b * c * d
    above = q_pochhammer(e4 * q ** max(n - 1, 0), q, n) * q_pochhammer(e4 * q ** (2 * n), q)
    pairs = [s * t for s, t in combinations((a, b, c, d), 2)]
    return float(above / prod(q_pochhammer(e * q**n, q) for e in (q, *pairs)))


def q_pochhammer(z: ArrayLike, q: float, n: int | None = None) -> np.ndarray:
    """(z; q)_n = (1 - z)(1 - zq)...(1 - zq^(n-1)); the infinite product when `n` is None."""
    if n is None:
        check_q(q)
        n = ceil(log(1e-18 * (1 - abs(q))) / log(abs(q))) if q else 1
    z = np.asarray(z)
    return np.asarray(prod((1 - z * q**k for k in range(n)), start=np.ones(z.shape)))


def check_order(n: object) -> None:
    if not isinstance(n, Integral) or int(n) < 0:
        raise ValueError(f"The order must be a whole number of at least 0, got {n!r}.")


def check_q(q: float) -> None:
    if not isinstance(q, Real) or not abs(q) < 1:
        raise ValueError(f"q must be a number with |q| < 1, got q={q!r}.")


def _check_parameters(
    a: float, b: float, c: float, d: float, q: float, orthogonal: bool = False
) -> None:
    check_q(q)
    if not all(isinstance(e, Real) and isfinite(e) for e in (a, b, c, d)):
        raise ValueError(f"a, b, c and d must be finite real numbers, got {(a, b, c, d)}.")
    if orthogonal and max(map(abs, (a, b, c, d))) >= 1:
        raise ValueError(f"The weight and norm need |a|, |b|, |c|, |d| < 1, got {(a, b, c, d)}.")
