"""The target columns and the task that they imply."""

import re

import numpy as np

from .columns import Typed, holds_codes, infer_categories, infer_quantity, spread_quantity
from .table import Cells, Table
from .wording import TableError, quote

_TASKS = ("classification", "regression")

_CLASS_NAME = re.compile(r"(?i)(^|[\W_])(class|category|type|species)$")
_MOST_CLASSES = 1000


def infer_targets(table: Table, positions: list[int], task: str | None) -> tuple[str, list[Typed]]:
    """The task, and each target's type and values."""
    if task not in (None, *_TASKS):
        raise TableError(f"--task is classification or regression, not {task!r}")
    if len(positions) > 1 and task == "classification":
        raise TableError("classification takes one --target; only regression takes several")
    task = "regression" if len(positions) > 1 else task
    targets = [_infer_target(table, position, task) for position in positions]
    return "classification" if targets[0][0].kind == "category" else "regression", targets


def _infer_target(table: Table, position: int, task: str | None) -> Typed:
    cells = table.cells(position)
    name = quote(cells.name)
    if not len(cells.texts):
        raise TableError(f"the target {name} has no values; choose another with --target")
    is_nominal = task != "regression" and (position in table.nominal or holds_codes(cells))
    quantity = None if is_nominal else infer_quantity(cells, table)
    if quantity is not None and task is None:
        task = "classification" if _holds_classes(cells, quantity[1]) else "regression"
        if task == "classification":
            table.notes.append(
                f"The numbers in {name} are taken as classes (--task regression predicts amounts)."
            )
    if task == "regression":
        if quantity is None or quantity[0].kind == "date":
            raise TableError(
                f"regression needs numbers, and the target {name} has values such as "
                f"{quote(cells.texts[0].as_py())}; check --target and --task"
            )
        return quantity[0], spread_quantity(cells, table, *quantity)
    if len(cells.texts) > min(_MOST_CLASSES, max(10, cells.counts.sum() / 2)):
        raise TableError(
            f"the target {name} has {len(cells.texts):,} different values, too many for classes; "
            "check --target and --task"
        )
    return infer_categories(cells, table, numeric=quantity is not None)


def _holds_classes(cells: Cells, numbers: np.ndarray) -> bool:
    """Whether numbers are class codes: very few, named so, or 0, 1, 2, ... with each well used."""
    known = ~np.isnan(numbers)
    codes, inverse = np.unique(numbers[known], return_inverse=True)
    sizes = np.bincount(inverse, cells.counts[known])
    if len(codes) <= 2:
        return True
    if (codes % 1).any() or sizes.mean() < 2:
        return False
    if len(codes) <= 4 or _CLASS_NAME.search(cells.name):
        return True
    if codes[0] not in (0, 1):
        return False
    is_balanced = sizes.min() >= max(5, sizes.max() / 3) and codes[-1] <= len(codes) <= 100
    return codes[-1] <= 10 or is_balanced
