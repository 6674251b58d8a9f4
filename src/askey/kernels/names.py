"""What an estimator's `kernel=` may be, and the kernel that it means."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import clone

from .base import Kernel
from .dot import Linear, Polynomial, Sigmoid
from .orthogonal import AskeyWilson, Chebyshev, Gegenbauer, Hermite, Legendre
from .radial import TL1, Exponential, Gaussian, Laplacian, Matern, Triangular
from .wrappers import Function, Precomputed

_SVM_DEFAULTS = {"gamma": "scale", "degree": 3, "coef0": 0.0}
_PAIRWISE_DEFAULTS = {"gamma": "auto", "degree": 3, "coef0": 1.0}  # as in KernelRidge

# scikit-learn's names, with the options that each takes; they ignore the others, as there.
_SCIKIT_LEARN: dict[str, tuple[Callable[..., Kernel], tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "poly": (Polynomial, ("degree", "gamma", "coef0")),
    "polynomial": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (Gaussian, ("gamma",)),
    "sigmoid": (Sigmoid, ("gamma", "coef0")),
    "precomputed": (Precomputed, ()),
}
_OWN: dict[str, Callable[..., Kernel]] = {
    "gaussian": Gaussian,
    "exponential": Exponential,
    "laplacian": partial(Laplacian, gamma="auto"),  # scikit-learn's default for this name
    "matern": Matern,
    "triangular": Triangular,
    "tl1": TL1,
    "chebyshev": Chebyshev,
    "legendre": Legendre,
    "gegenbauer": Gegenbauer,
    "hermite": Hermite,
    **{
        f"aw{family}-{envelope}": partial(AskeyWilson, family=family, envelope=envelope)
        for family in (1, 2)
        for envelope in ("gaussian", "triangular")
    },
}

KERNEL_NAMES = (*_SCIKIT_LEARN, *_OWN)


def resolve_kernel(kernel: Any, **options: Any) -> Kernel:
    """A new, unfitted kernel for an object, a name or a callable.

    `options` are an SVM's `gamma`, `degree` and `coef0`. One that differs from its default is an
    error where it would have no effect, except beside scikit-learn's own names.
    """
    if isinstance(kernel, str) and kernel in _SCIKIT_LEARN:
        build, taken = _SCIKIT_LEARN[kernel]
        return build(**{name: options.get(name, _PAIRWISE_DEFAULTS[name]) for name in taken})
    changed = {name: value for name, value in options.items() if value != _SVM_DEFAULTS[name]}
    if isinstance(kernel, str) and kernel in _OWN:
        resolved = _OWN[kernel]()
        if "gamma" in changed and hasattr(resolved, "gamma"):
            resolved.gamma = changed.pop("gamma")
    elif isinstance(kernel, Kernel):
        resolved = clone(kernel)
    elif isinstance(kernel, type):
        raise ValueError(f"kernel must be an object, not a class: write {kernel.__name__}().")
    elif callable(kernel):
        resolved = Function(kernel)
    else:
        raise ValueError(
            f"Unknown kernel {kernel!r}. Give a kernel object, a function f(X, Z), or one of: "
            f"{', '.join(KERNEL_NAMES)}."
        )
    if changed:
        raise ValueError(
            f"{' and '.join(changed)} would have no effect beside kernel={kernel!r}. Set the "
            "parameters on the kernel itself, or as kernel__<name> in a search."
        )
    return resolved
