"""What SVM fits share when only C or nu changes between them. Searches use it."""

from collections.abc import Callable, Hashable
from typing import Any

from ..solvers.svm.gram import Gram
from ..solvers.svm.problems import Earlier


class Reuse:
    """Lent to estimators, as `_reuse`, that fit the same kernel to the same rows in turn.

    `make_gram` stands in for `Gram.of`, and is called once.
    """

    def __init__(self, make_gram: Callable[..., Gram] = Gram.of) -> None:
        self.make_gram = make_gram
        self.training: Any = None
        self.solved: dict[Hashable, Earlier] = {}
