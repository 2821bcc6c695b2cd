"""Flags that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from oakgall.errors import BadInput

Host = Annotated[str, typer.Option(envvar="OAKGALL_HOST", help="The address to listen on.")]
Port = Annotated[int, typer.Option(envvar="OAKGALL_PORT", min=0, max=65535, help="The port to listen on.")]
Jobs = Annotated[
    int | None, typer.Option(envvar="OAKGALL_JOBS", min=1, help="Pages at once; by default one for each core.")
]
StageName = Annotated[
    str,
    typer.Argument(
        metavar="STAGE", envvar="OAKGALL_STAGE", help="enhancement, binarization, layout, htr, dating or writer."
    ),
]
Pages = Annotated[list[Path], typer.Argument(metavar="INPUT...", exists=True, help="Files, or folders of them.")]
Model = Annotated[str | None, typer.Option(help="A name or a folder; by default the shipped model.")]
EngineOptions = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="STAGE.NAME=VALUE", help="An engine's option; see `oakgall engines`. Repeatable."),
]


def pairs(flag: str, values: Iterable[str] | None) -> list[tuple[str, str]]:
    split = [value.partition("=") for value in values or []]
    for key, _, value in split:
        if not value:
            raise BadInput(f"{flag} {key}: expected the form NAME=VALUE")
    return [(key, value) for key, _, value in split]


def address_of(host: str, port: int) -> str:
    return host if host.startswith("unix:") else f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"
