"""The options of every command that reads a table. `tables.ReadOptions` checks their values."""

from typing import Annotated

from typer import Option

Format = Annotated[
    str | None,
    Option("--format", metavar="NAME", help="csv, tsv, text, xlsx, parquet, arff or libsvm."),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Text encoding, such as utf-8, cp1251 or shift-jis.")
]
Delimiter = Annotated[
    str | None, Option(metavar="CHAR", help="A character, or tab, semicolon, pipe, comma or space.")
]
Decimal = Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")]
SkipRows = Annotated[int, Option(metavar="N", help="Lines or sheet rows to skip at the top.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="A workbook's sheet, by name or position.")
]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How to read a date like 01/02/2024.")
]
