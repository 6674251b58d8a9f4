"""The `askey` command. Commands import what they need when they run, so that --help is quick."""

import atexit
import gc

import typer

from . import commands
from .options import with_option_groups

app = typer.Typer(
    help="From a table to a tuned kernel model, an honest score and predictions.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich takes longer to import than everything else that --help needs
)
for _command in commands.fit, commands.predict, commands.score, commands.compare, commands.info:
    app.command()(with_option_groups(_command))


def main() -> None:
    """Run the command line."""
    atexit.register(gc.freeze)  # or Python would search every library's objects for garbage
    app(prog_name="askey")
