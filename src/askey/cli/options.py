"""The arguments and options that several commands share."""

from collections.abc import Callable, Iterator
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

File = Annotated[
    Path,
    Argument(
        metavar="FILE", readable=False, help="CSV or other text, xlsx, Parquet, ARFF or LIBSVM."
    ),
]
Model = Annotated[
    Path, Argument(metavar="MODEL", readable=False, help="A file from askey fit or askey.save.")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]


class Columns(NamedTuple):
    """What each column is for, as `tables.read_training` takes it."""

    targets: Annotated[
        list[str] | None,
        Option("--target", metavar="COLS", help="What to predict. Default: the last column."),
    ] = None
    task: Annotated[str | None, Option(metavar="NAME", help="classification or regression.")] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="COLS", help="Columns not to learn from.")
    ] = None
    keep: Annotated[
        list[str] | None, Option(metavar="COLS", help="Columns to learn from, though left out.")
    ] = None
    group: Annotated[
        str | None, Option(metavar="COL", help="Rows that share its value are held out together.")
    ] = None
    time: Annotated[
        str | None,
        Option("--time-column", metavar="COL", help="Later rows are predicted from earlier ones."),
    ] = None


class Reading(NamedTuple):
    """How a file is read, as `tables.ReadOptions` takes it."""

    format: Annotated[
        str | None, Option(metavar="NAME", help="csv, tsv, text, xlsx, parquet, arff or libsvm.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Text encoding, such as utf-8, cp1251 or gbk.")
    ] = None
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="A character, or tab, semicolon, comma or space.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")] = None
    skip_rows: Annotated[int, Option(metavar="N", help="Lines or rows to skip at the top.")] = 0
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="A workbook's sheet, by name or position.")
    ] = None
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read a date like 01/02/2024.")
    ] = None


def given(group: Columns | Reading) -> dict[str, Any]:
    """The options that the user set."""
    return {k: value for k, value in group._asdict().items() if value != group._field_defaults[k]}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer takes it: each `Columns` or `Reading` parameter becomes its fields."""
    declared = signature(command).parameters
    groups = {k: p.annotation for k, p in declared.items() if p.annotation in (Columns, Reading)}

    def flat() -> Iterator[Parameter]:
        for name, parameter in declared.items():
            if name not in groups:
                yield parameter
                continue
            for field, annotation in groups[name].__annotations__.items():
                default = groups[name]._field_defaults[field]
                yield parameter.replace(name=field, default=default, annotation=annotation)

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(*map(values.pop, group._fields))
        command(**values)

    run.__signature__ = Signature(list(flat()))  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat()}
    return run
