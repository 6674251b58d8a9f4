"""The `askey` command. Commands import what they need when they run, so that --help is quick."""

import typer

from .fit import fit

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich takes longer to import than everything else that --help needs
)
app.command()(fit)


@app.callback()
def _overview() -> None:
    """Fast kernel machines for any kernel, trained on the tables you have."""


def main() -> None:
    """Run the command line."""
    app(prog_name="askey")
