"""`oakgall lm`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from oakgall.errors import BadInput


def lm(
    name: Annotated[str, typer.Argument(help="What requests will call it: --option htr.language=NAME.")],
    texts: Annotated[list[Path], typer.Argument(help="UTF-8 text files.", exists=True, dir_okay=False)],
    model: Annotated[Path, typer.Option(help="The folder of the HTR model that gets it.")],
) -> None:
    """Build a character language model from plain text, and add it to an HTR model."""
    from oakgall.files import read_text, write_atomically
    from oakgall.models import Model
    from oakgall_services.htr.alphabet import training_text
    from oakgall_services.htr.decoding import AUTO
    from oakgall_services.htr.ngrams import SUFFIX, NgramModel

    if name == AUTO or not re.fullmatch(r"[\w-]+", name):
        raise BadInput(f"{name!r} cannot name a language model; use letters, digits and hyphens")
    folder = Model.open(model, "htr").folder
    lines = [text for path in texts for line in read_text(path).splitlines() if (text := training_text(line))]
    if not lines:
        raise BadInput("the files hold no text")
    write_atomically(folder / f"{name}{SUFFIX}", NgramModel.count(lines).to_bytes())
