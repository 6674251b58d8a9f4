"""Kernels built on orthogonal polynomials, which differ only in their recurrence.

    K(x, z) = envelope(x, z) * sum_(j <= order) <P_j(x), P_j(z)>

The recurrence runs on a whole row x. Its factor u x - v scales P_n when that is a scalar and is
dotted with it when it is a vector, so even orders are scalars and odd orders are vectors.
"""

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, row_products, row_sums
from ..polynomials import Step, check_order, check_q, recurrence
from .base import Kernel
from .formula import Rows, inner, squared_distance
from .radial import Gaussian, Triangular, definite_triangular_width
from .rescaling import learn_rescaling
from .sample import Sample
from .scales import positive_or_one
from .validation import checked_number

_LEARNING_ROWS = 50_000  # plenty for a quantile or a mean, and it bounds the copies


class _Terms(NamedTuple):
    """A few numbers a row, from which the polynomial sum costs no product of width d.

    Every odd P_j is a_j y + c_j e, where e is the unit vector along (1, ..., 1) and y = x - m e
    is the rest of x. So the sum is <scalars, scalars'> + <slopes, slopes'> <y, y'>, and
    <y, y'> = <left, right'> - |x - z|^2 / 2 reuses the envelope's distance.
    """

    scalars: np.ndarray  # the even P_j and the c_j
    slopes: np.ndarray  # the a_j
    left: np.ndarray
    right: np.ndarray
    diagonal: np.ndarray


def _terms(X: Array, steps: list[Step], unit_diagonal: bool) -> _Terms:
    X = X.astype(np.float64, copy=False)
    root_d, squares = np.sqrt(X.shape[1]), row_products(X, X)
    m = row_sums(X) / root_d
    rest = np.maximum(squares - m**2, 0)
    ones, a, c = np.ones_like(m), np.zeros_like(m), np.zeros_like(m)
    even, scalars, slopes = ones, [ones], []
    with np.errstate(all="ignore"):  # overflow shows as a non-finite kernel value
        for n, (u, v, w) in enumerate(steps):
            along = u * m - v * root_d  # u x - v = u y + along e
            if n % 2 == 0:
                a, c = u * even - w * a, along * even - w * c
                slopes.append(a)
                scalars.append(c)
            else:
                even = u * a * rest + along * c - w * even
                scalars.append(even)
        S, A = np.column_stack(scalars), np.column_stack(slopes or [a])
        diagonal = row_products(S, S) + row_products(A, A) * rest
        if unit_diagonal:
            S, A = S / np.sqrt(diagonal)[:, None], A / np.sqrt(diagonal)[:, None]
    left, right = np.column_stack([squares / 2, ones, m]), np.column_stack([ones, squares / 2, -m])
    return _Terms(S, A, left, right, diagonal)


class OrthogonalPolynomial(Kernel):
    """The shared implementation; a subclass defines `step`, or `steps` for all orders at once.

    Parameters
    ----------
    order : the highest order in the sum. 0 leaves the envelope alone.
    envelope : "gaussian" for exp(-|x - z|^2 / width), "triangular" for 1 - |x - z| / width,
        or None.
    width : a number; "dimension" for the number of columns; or "auto", which is the summed column
        variance for the Gaussian and the least width known to keep the triangular one definite.
    rescale : how columns are mapped into [-1, 1], dropping constant ones. "robust" is linear over
        the bulk of the training values and bounded beyond it, "quantile" is by rank, "minmax" is
        linear and unbounded outside the training range, and None leaves them alone.
    normalize : "mean" divides by the mean training diagonal, so that C means the same for every
        order; "cosine" makes the diagonal 1; None does neither.
    """

    symmetric = True

    def __init__(
        self,
        order: int = 3,
        envelope: str | None = "gaussian",
        width: float | str = "auto",
        rescale: str | None = "robust",
        normalize: str | None = "mean",
    ) -> None:
        self.order, self.envelope, self.width = order, envelope, width
        self.rescale, self.normalize = rescale, normalize

    def step(self, n: int) -> Step:
        """The recurrence's step from P_n to P_(n+1)."""
        raise NotImplementedError

    def steps(self) -> list[Step]:
        return [self.step(n) for n in range(self.order)]

    @property
    def positive_definite(self) -> bool:  # type: ignore[override]
        on_cube = self.rescale is not None and self.width == "dimension"
        return self.envelope != "triangular" or self.width == "auto" or on_cube

    def learn(self, sample: Sample) -> None:
        steps = self._checked_steps()
        subset = sample.at_most(_LEARNING_ROWS)
        if self.rescale is not None:
            self.rescaling_ = learn_rescaling(self.rescale, sample, subset)
            subset = subset.map(self.rescaling_.apply)
        if not isinstance(self.width, str):
            self.width_ = float(self.width)
        elif self.width == "auto" and self.envelope == "gaussian":
            self.width_ = positive_or_one(subset.variances.sum())
        elif self.width == "auto" and self.rescale is None:
            self.width_ = definite_triangular_width(sample)
        else:
            self.width_ = float(subset.width)
        if self.normalize == "mean":
            diagonal = _terms(subset.X, steps, unit_diagonal=False).diagonal
            self.mean_diagonal_ = positive_or_one(np.average(diagonal, weights=subset.weights))

    def formula(self, rows: Rows) -> Any:
        steps = self._checked_steps()
        if self.rescale is not None:
            rows = rows.map(self.learned("rescaling_").apply)
        terms = rows.map(lambda X: _terms(X, steps, self.normalize == "cosine"))
        scalars, slopes, left, right = (terms.map(attrgetter(n)) for n in _Terms._fields[:4])
        value = inner(scalars)
        if steps:
            value += inner(slopes) * (inner(left, right) - squared_distance(rows) / 2)
        if self.normalize == "mean":
            value /= self.learned("mean_diagonal_")
        if self.envelope is None:
            return value
        width = self.learned("width_") if isinstance(self.width, str) else self.width
        envelope = Gaussian(1 / width) if self.envelope == "gaussian" else Triangular(width)
        return value * envelope.formula(rows)

    def _checked_steps(self) -> list[Step]:
        check_order(self.order)
        choices = {
            "envelope": ("gaussian", "triangular", None),
            "rescale": ("robust", "quantile", "minmax", None),
            "normalize": ("mean", "cosine", None),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, got {getattr(self, name)!r}.")
        if self.width not in ("auto", "dimension"):
            checked_number("width, unless it is 'auto' or 'dimension',", self.width, above=0)
        return self.steps()


class AskeyWilson(OrthogonalPolynomial):
    """The Askey-Wilson kernels. See `OrthogonalPolynomial` for the other parameters.

    Parameters
    ----------
    family : 1 for p_n at a = q, b = c = d = 0 (continuous big q-Hermite); 2 for phi_n at a = q,
        b = -q, c = d = 0 (Al-Salam-Chihara); "1-printed" for family 1 as the paper prints it, up
        to order 3; or (a, b, c, d) for p_n with those parameters.
    q : the base, with |q| < 1.

    The paper's own kernels have `rescale="minmax", width="dimension", normalize=None`.
    """

    def __init__(
        self,
        family: int | str | tuple[float, float, float, float] = 2,
        q: float = 0.5,
        order: int = 3,
        envelope: str | None = "gaussian",
        width: float | str = "auto",
        rescale: str | None = "robust",
        normalize: str | None = "mean",
    ) -> None:
        super().__init__(order, envelope, width, rescale, normalize)
        self.family, self.q = family, q

    def steps(self) -> list[Step]:
        family: Any = self.family
        q = self.q
        check_q(q)
        if np.shape(family) == (4,):
            a, b, c, d = family
            return recurrence(self.order, a, b, c, d, q)
        if np.ndim(family) or family not in (1, 2, "1-printed"):
            raise ValueError(f"family must be 1, 2, '1-printed' or (a, b, c, d), got {family!r}.")
        if family == 1:
            return recurrence(self.order, q, 0, 0, 0, q)
        if family == 2:
            return recurrence(self.order, q, -q, 0, 0, q, form="phi")
        if self.order > 3:
            raise ValueError(f"family '1-printed' is printed up to order 3, got {self.order}.")
        return [Step(2, q**2, 0), Step(2, q**2, 1 - q**2), Step(2, q**3, 1 - q**3)][: self.order]


class Chebyshev(OrthogonalPolynomial):
    """Chebyshev polynomials of the first kind, T_n. Parameters: see `OrthogonalPolynomial`."""

    def step(self, n: int) -> Step:
        return Step(2, 0, 1) if n else Step(1, 0, 0)


class Legendre(OrthogonalPolynomial):
    """Legendre polynomials. Parameters: see `OrthogonalPolynomial`."""

    def step(self, n: int) -> Step:
        return Step((2 * n + 1) / (n + 1), 0, n / (n + 1))


class Hermite(OrthogonalPolynomial):
    """The probabilists' Hermite polynomials, He_n. Parameters: see `OrthogonalPolynomial`."""

    def step(self, n: int) -> Step:
        return Step(1, 0, n)


class Gegenbauer(OrthogonalPolynomial):
    """Gegenbauer polynomials C_n^alpha, for alpha > -1/2. See `OrthogonalPolynomial`."""

    def __init__(
        self,
        alpha: float = 1.0,
        order: int = 3,
        envelope: str | None = "gaussian",
        width: float | str = "auto",
        rescale: str | None = "robust",
        normalize: str | None = "mean",
    ) -> None:
        super().__init__(order, envelope, width, rescale, normalize)
        self.alpha = alpha

    def step(self, n: int) -> Step:
        alpha = checked_number("alpha", self.alpha, above=-0.5)
        return Step(2 * (n + alpha) / (n + 1), 0, (n + 2 * alpha - 1) / (n + 1))
