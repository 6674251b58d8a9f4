"""Fast kernel machines for any kernel, positive definite or not."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that the command line starts without NumPy.
_HOMES = {
    "SVC": "models.svc",
    "NuSVC": "models.svc",
    "SVR": "models.svr",
    "NuSVR": "models.svr",
    "OneClassSVM": "models.one_class",
    "KreinSVC": "models.krein",
    "CoefficientRegressor": "models.coefficient",
    "CoefficientClassifier": "models.coefficient",
    "KernelRidgeCV": "models.kernel_ridge",
    "KernelSearchCV": "selection.search",
    "compare": "selection.compare",
    "AutoClassifier": "selection.auto",
    "AutoRegressor": "selection.auto",
    "inspect_kernel": "inspection",
    "save": "persistence",
    "load": "persistence",
}
_MODULES = ("datasets", "kernels", "plot", "polynomials", "theory")

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
