"""Kernels, their algebra, and the pieces for writing one."""

from .base import Constant, Kernel, Product, Sum
from .dot import Linear, Polynomial, Sigmoid
from .formula import Rows, distance, inner, squared_distance
from .names import KERNEL_NAMES, resolve_kernel
from .orthogonal import AskeyWilson, Chebyshev, Gegenbauer, Hermite, Legendre, OrthogonalPolynomial
from .radial import TL1, Exponential, Gaussian, Laplacian, Matern, Radial, Triangular
from .sample import Sample
from .wrappers import Frozen, Function, OnColumns, Precomputed, Weighted

__all__ = [
    "KERNEL_NAMES",
    "TL1",
    "AskeyWilson",
    "Chebyshev",
    "Constant",
    "Exponential",
    "Frozen",
    "Function",
    "Gaussian",
    "Gegenbauer",
    "Hermite",
    "Kernel",
    "Laplacian",
    "Legendre",
    "Linear",
    "Matern",
    "OnColumns",
    "OrthogonalPolynomial",
    "Polynomial",
    "Precomputed",
    "Product",
    "Radial",
    "Rows",
    "Sample",
    "Sigmoid",
    "Sum",
    "Triangular",
    "Weighted",
    "distance",
    "inner",
    "resolve_kernel",
    "squared_distance",
]
