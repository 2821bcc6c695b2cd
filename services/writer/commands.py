"""`oakgall verify` and `oakgall hands`."""

import json
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from oakgall.cli import flags

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]


def verify(one: File, other: File, model: flags.Model = None) -> None:
    """Give the probability that two samples are by one hand, from even odds."""
    from oakgall.references import describe_hand, hand_reader
    from oakgall.writers import same_hand_chance

    reader = hand_reader(model)
    first, second = (describe_hand(str(path), (each.page for each in reader.read(path)))[0] for path in (one, other))
    print(json.dumps({"same_hand": round(same_hand_chance(first, second), 4), "model": first.model}))


def hands(inputs: flags.Pages, model: flags.Model = None, jobs: flags.Jobs = None) -> None:
    """Say where the hand changes, within pages and along a book."""
    from oakgall.cores import worker_threads
    from oakgall.references import hand_reader
    from oakgall.writers import hands_among

    found, described = [], []
    for path, number, page in hand_reader(model).read_all(inputs, jobs or worker_threads()):
        described.append(page.writer)
        found.append((str(path), number))
    numbers = iter(hands_among([each for each in described if each.passages]))
    pages = []
    for (file, number), writer in zip(found, described, strict=True):
        runs = groupby(((next(numbers), passage) for passage in writer.passages), key=lambda each: each[0])
        own = [{"hand": hand, "line_ids": [name for _, each in run for name in each.line_ids]} for hand, run in runs]
        pages.append({"file": file, "page": number, "runs": own})
    print(json.dumps({"pages": pages}))
