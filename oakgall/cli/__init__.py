"""The `oakgall` command. Each subcommand is a function in the entry-point group `oakgall.commands`."""

import logging
import os
import sys
from importlib.metadata import entry_points
from typing import Annotated

import typer

from oakgall import __version__
from oakgall.allocator import keep_freed_memory
from oakgall.errors import OakgallError


def main() -> None:
    # Pages run in parallel, so the arithmetic libraries must not start threads of their own. Set before they load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    keep_freed_memory()
    logging.basicConfig(format="%(message)s")
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    commands = {point.name: point for point in entry_points(group="oakgall.commands")}
    # Loading every command would make each of them start as slowly as all together.
    for name in [name for name in sys.argv[1:2] if name in commands] or sorted(commands):
        command = commands[name].load()
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    try:
        app(prog_name="oakgall")
    except (OakgallError, OSError) as error:
        complain(str(error))
        sys.exit(1)


def complain(message: str) -> None:
    """File names and files' contents end up in messages, and must not be able to steer the terminal."""
    print("oakgall:", "".join(each if each.isprintable() else ascii(each)[1:-1] for each in message), file=sys.stderr)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(__version__)
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Read historical documents: what is written, when, and by whom."""
