"""The two ways in which `descend` gets its kernel blocks and products."""

import time
from typing import Any

import numpy as np

from ...arrays import is_tensor, to_host
from ...kernels.symmetry import require_symmetric
from ...native.crew import assist, dismiss
from ...native.descent import descend
from ...parallel import raise_if_cancelled, thread_map


def descend_with_crew(board: Any, threads: int, *arguments: Any) -> tuple[int, float, int, float]:
    """Compiled throughout, with the other threads serving the board."""

    def take_part(number: int) -> Any:
        if number:
            while not assist(board):
                raise_if_cancelled()
            return None
        try:
            return descend(board, *arguments)
        finally:
            dismiss(board)

    return thread_map(take_part, range(threads))[0]


class PythonHost:
    """Serves `descend` from Python, with any kernel matrix or a cache over one."""

    def __init__(
        self, source: Any, room: np.ndarray, unproven: bool, progress: Any, iterations_before: int
    ) -> None:
        self.source, self.room, self.unproven = source, room, unproven
        self.progress, self.iterations_before = progress, iterations_before
        self.last_report = -np.inf

    def block(self, rows: np.ndarray) -> bool:
        block = self.room[: len(rows) ** 2].reshape(len(rows), -1)
        if is_tensor(getattr(self.source, "home", None)):
            block[:] = to_host(self.source.block(rows, rows))
        else:
            self.source.block(rows, rows, block)
        if self.unproven:
            require_symmetric(block)
        return True  # or else the source has raised

    def product(self, rows: np.ndarray, columns: np.ndarray, coef: Any, out: np.ndarray) -> None:
        raise_if_cancelled()
        out[: len(rows)] = to_host(self.source.product(coef, rows, columns))

    def report(self, gap: float, active: int, iterations: int) -> None:
        if self.progress is not None and time.monotonic() > self.last_report + 1:
            self.last_report = time.monotonic()
            done = self.iterations_before + iterations
            self.progress(f"iteration {done:,}: gap {gap:.3g} on {active:,} active rows")
