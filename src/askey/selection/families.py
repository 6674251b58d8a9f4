"""What the Auto estimators search over: kernel families, and candidates as points among them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import kernels as K
from ..kernels.scales import positive_or_one
from .views import View

AUTO_FAMILIES = (
    "exponential",
    "gaussian",
    "laplacian",
    "matern",
    "exponential+linear",
    "aw1-gaussian",
    "aw2-gaussian",
    "aw1-triangular",
    "aw2-triangular",
    "polynomial",
    "linear",
)
_ALIASES = {"rbf": "gaussian", "poly": "polynomial"}
_RADIAL = ("gaussian", "exponential", "laplacian", "matern")
_OWN = (*_RADIAL, *(f"{name}+linear" for name in _RADIAL), "polynomial", "linear")
_LIMITS = {"width": (-9, 9), "penalty": (-5, 14), "order": (1, 4), "q": (1, 9)}
_LARGEST_SVM_PENALTY = 7


class Family(NamedTuple):
    """A kind of kernel whose parameters are searched, or a `fixed` kernel from the user."""

    name: str
    fixed: K.Kernel | None = None
    polynomial: K.OrthogonalPolynomial | None = None

    @classmethod
    def of(cls, kernel: Any) -> "Family":
        if not isinstance(kernel, str):
            resolved = K.resolve_kernel(kernel)
            name = getattr(kernel, "__name__", None) or " ".join(repr(kernel).split())
        elif (name := _ALIASES.get(kernel, kernel)) in _OWN:
            return cls(name)
        elif isinstance(resolved := K.resolve_kernel(name), K.OrthogonalPolynomial):
            return cls(name, polynomial=resolved)
        if isinstance(resolved, K.Precomputed):
            raise ValueError("A precomputed kernel has no features to scale: use KernelSearchCV.")
        return cls(name, fixed=resolved)

    @property
    def positive_definite(self) -> bool:
        return self.fixed is None or self.fixed.positive_definite

    @property
    def coordinates(self) -> tuple[str, ...]:
        """The fields of a `Candidate` that change its kernel."""
        if self.polynomial is not None:
            width = ("width",) if self.polynomial.envelope == "gaussian" else ()
            return (*width, "order", *(("q",) if hasattr(self.polynomial, "q") else ()))
        if self.fixed is not None or self.name == "linear":
            return ()
        return ("width", "order") if self.name == "polynomial" else ("width",)

    def accepts(self, view: View) -> bool:
        if self.fixed is not None or self.name == "laplacian":  # these tell the columns apart
            return view.metric != "matrix"
        # On unbounded features, polynomials explode at a far-out row.
        return view.bounded or "order" not in self.coordinates


def families_of(kernels: Any) -> list[Family]:
    """For "auto", one kernel, or a list of them."""
    if not isinstance(kernels, list | tuple):
        kernels = AUTO_FAMILIES if isinstance(kernels, str) and kernels == "auto" else [kernels]
    if not kernels:
        raise ValueError('kernels is empty: give "auto", a kernel, or a list of kernels.')
    return [Family.of(kernel) for kernel in kernels]


class Candidate(NamedTuple):
    """Whole steps from a family's usual settings.

    A step of `width` halves the kernel's width, and one of `penalty` weakens the regularisation
    fourfold. `q` is in tenths. `learner` is "svm", "ridge", "coefficient" or "huber".
    """

    family: int
    learner: str
    view: View
    width: int = 0
    order: int = 2
    q: int = 5
    penalty: int = 1

    @property
    def C(self) -> float:
        return 4.0**self.penalty

    @property
    def alpha(self) -> float:
        return 4.0**-self.penalty / 2

    @property
    def tunes_penalty(self) -> bool:
        return self.learner in ("svm", "ridge")

    def moved(self, **steps: int) -> "Candidate | None":
        """None if that is out of bounds."""
        values: dict[str, Any] = {name: getattr(self, name) + step for name, step in steps.items()}
        if any(not _LIMITS[name][0] <= value <= _LIMITS[name][1] for name, value in values.items()):
            return None
        moved = self._replace(**values)
        return None if moved.learner == "svm" and moved.penalty > _LARGEST_SVM_PENALTY else moved


def neighbours(candidate: Candidate, family: Family, shape: bool = True) -> Iterator[Candidate]:
    """A step along each coordinate; without `shape`, only along width and penalty."""
    free = family.coordinates
    moves: list[dict[str, int]] = []
    if candidate.tunes_penalty:
        moves += [{"penalty": 1}, {"penalty": -1}]
    if "width" in free:
        moves += [{"width": 1}, {"width": -1}]
        if shape and candidate.tunes_penalty:  # a wider kernel needs a weaker penalty
            moves += [{"width": -1, "penalty": 1}, {"width": 1, "penalty": -1}]
    if shape and "order" in free:
        moves += [{"order": 1}, {"order": -1}]
    if shape and "q" in free:
        moves += [{"q": 2}, {"q": -2}]
    return filter(None, (candidate.moved(**move) for move in moves))


def build_kernel(candidate: Candidate, family: Family, sample: K.Sample) -> K.Kernel:
    """The unfitted kernel, with its width relative to the rows' spread and its diagonal near 1."""
    if family.fixed is not None:
        rows = sample.at_most(64)
        diagonal = K.resolve_kernel(family.fixed).fit_sample(sample).diagonal(rows.X)
        return family.fixed / positive_or_one(np.abs(diagonal).mean())
    sharpness, variance = 2.0**candidate.width, positive_or_one(sample.variances.sum())
    square = positive_or_one(sample.variances.sum() + sample.means @ sample.means)
    if family.polynomial is not None:
        params: dict[str, Any] = {"order": candidate.order, "rescale": None}
        if "width" in family.coordinates:
            params["width"] = variance / sharpness
        if "q" in family.coordinates:
            params["q"] = candidate.q / 10
        return type(family.polynomial)(**vars(family.polynomial) | params)
    if family.name == "linear":
        return K.Linear() / square
    if family.name == "polynomial":
        share = sharpness / (1 + sharpness)
        return K.Polynomial(candidate.order, share / square, 1 - share)
    radial, _, linear = family.name.partition("+")
    kernel: K.Kernel = {
        "gaussian": K.Gaussian(sharpness / variance),
        "exponential": K.Exponential(sharpness / np.sqrt(2 * variance)),
        "laplacian": K.Laplacian(sharpness / positive_or_one(np.sqrt(sample.variances).sum())),
        "matern": K.Matern(np.sqrt(variance / sharpness)),
    }[radial]
    return kernel + K.Linear() / square if linear else kernel


def describe(candidate: Candidate, family: Family) -> dict[str, Any]:
    """Its parameters in plain units. The width is a multiple of the family's usual one."""
    values = {"width": 2.0**-candidate.width, "order": candidate.order, "q": candidate.q / 10}
    described = {name: values[name] for name in family.coordinates}
    if candidate.tunes_penalty:
        described |= (
            {"C": candidate.C} if candidate.learner == "svm" else {"alpha": candidate.alpha}
        )
    return described
