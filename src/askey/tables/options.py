"""What the user may state about a file."""

from dataclasses import dataclass

from .wording import TableError

FORMATS = ("csv", "tsv", "text", "xlsx", "parquet", "arff", "libsvm")
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """The command line's reading options. None leaves the matter to the file."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    header: bool | None = None
    sheet: str | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise TableError(f"--format is one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.decimal not in (None, ".", ","):
            raise TableError(f"--decimal is '.' or ',', not {self.decimal!r}")
        if self.skip_rows < 0:
            raise TableError("--skip-rows cannot be negative")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise TableError(
                f"--delimiter is one character or one of {', '.join(DELIMITERS)}, "
                f"not {self.delimiter!r}"
            )

    @property
    def separator(self) -> str | None:
        """The character that `delimiter` or the format stands for."""
        if self.delimiter is None:
            return "\t" if self.format == "tsv" else None
        return DELIMITERS.get(self.delimiter, self.delimiter).replace("\\t", "\t")
