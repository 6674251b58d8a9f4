"""What `askey fit` was asked for, as an estimator's settings and as a Python script."""

from pathlib import Path
from typing import Any, NamedTuple

from ..tables import Dataset
from .learning import kernel_names
from .options import Columns, Reading, given


class Request(NamedTuple):
    """The options that decide the model."""

    file: Path
    reading: Reading
    columns: Columns
    kernels: list[str] | None
    loss: str
    time_budget: float | None

    def settings(self) -> dict[str, Any]:
        """The estimator's parameters, other than its splits and its share of the time."""
        settings: dict[str, Any] = {}
        if kernels := kernel_names(self.kernels):
            settings["kernels"] = kernels
        if self.loss not in ("squared", "huber"):
            raise ValueError(f"--loss is squared or huber, not {self.loss!r}")
        return settings | ({"loss": "huber"} if self.loss == "huber" else {})

    def as_python(self, data: Dataset, estimator: Any) -> str:
        """A script that does what `askey fit` did with all the rows."""

        def arguments(options: dict[str, Any]) -> list[str]:
            return [f"{name}={value!r}" for name, value in options.items()]

        imports, reading = "read_training", [repr(str(self.file))]
        if options := arguments(given(self.reading)):
            imports = f"ReadOptions, {imports}"
            reading.append(f"ReadOptions({', '.join(options)})")
        settings = arguments(self.settings())
        if data.times is not None:
            settings.append("cv=data.forward_folds()")
        if estimator.time_budget is not None:
            settings.append(f"time_budget={estimator.time_budget}")
        groups = "" if data.groups is None else ", groups=data.groups"
        return (
            "import askey\n"
            f"from askey.tables import {imports}\n\n"
            f"data = read_training({', '.join(reading + arguments(given(self.columns)))})\n"
            f"model = askey.{type(estimator).__name__}({', '.join(settings)})\n"
            f"model.fit(data.features, data.y{groups})\n"
        )
