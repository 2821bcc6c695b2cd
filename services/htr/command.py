"""`oakgall lm`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from oakgall.cli.train import Root
from oakgall.errors import BadInput


def lm(
    name: Annotated[str, typer.Argument(help="What requests will call it: --option htr.language=NAME.")],
    texts: Annotated[
        list[Path], typer.Argument(help="UTF-8 text files; or folders and CSV lists of transcribed pages.", exists=True)
    ],
    model: Annotated[Path, typer.Option(help="The folder of the HTR model that gets it.")],
    lexicon: Annotated[
        list[Path] | None, typer.Option(exists=True, help="A UTF-8 file of further words, such as names. Repeatable.")
    ] = None,
    edition: Annotated[
        list[Path] | None,
        typer.Option(exists=True, help="An edition, to be abbreviated as a medieval scribe would. Repeatable."),
    ] = None,
    group: Annotated[str, typer.Option(help="Only these groups of a CSV, comma-separated.")] = "",
    entries: Annotated[int, typer.Option(min=1000, help="The most n-grams to keep, at six bytes each.")] = 350_000,
    root: Root = None,
) -> None:
    """Build a character language model from text or transcriptions, and add it to an HTR model."""
    from oakgall.files import read_text, write_atomically
    from oakgall.formats.reading import transcriptions_in
    from oakgall.models import Model
    from oakgall.plan import names_in
    from oakgall.training.corpus import find_samples
    from oakgall_services.htr.alphabet import training_text
    from oakgall_services.htr.counting import count_model
    from oakgall_services.htr.decoding import AUTO
    from oakgall_services.htr.ngrams import SUFFIX
    from oakgall_services.htr.scribal import scribal_lines

    if name == AUTO or not re.fullmatch(r"[\w-]+", name):
        raise BadInput(f"{name!r} cannot name a language model; use letters, digits and hyphens")
    folder = Model.open(model, "htr").folder
    corpora = [path for path in texts if path.is_dir() or path.suffix.lower() in (".csv", ".tsv")]
    plain = [line for path in texts if path not in corpora for line in read_text(path).splitlines()]
    plain += [line for path in edition or [] for line in scribal_lines(read_text(path))]
    words = [line for path in lexicon or [] for line in read_text(path).splitlines()]
    transcribed = list[str]()
    for sample in find_samples(corpora, root):
        # Held-back pages stay out, or their scores would flatter the model.
        if sample.xml and sample.split in ("", "train") and sample.group in (names_in(group) or [sample.group]):
            transcribed += transcriptions_in(sample.xml.read_bytes())
    transcribed, plain, words = ([*filter(None, map(training_text, each))] for each in (transcribed, plain, words))
    if not (transcribed or plain):
        raise BadInput("the files hold no text")
    write_atomically(folder / f"{name}{SUFFIX}", count_model(transcribed, plain + words, entries).to_bytes())
