"""Samples of known writers, to identify other pages by."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from oakgall.errors import BadInput
from oakgall.library import Reader
from oakgall.plan import StageOptions
from oakgall.sources import images_in
from oakgall.v1.page_pb2 import Page, Writer


def with_passages(options: StageOptions) -> StageOptions:
    """For the page to be identified, whose passages vote. Another engine may not know the option."""
    own = options.get("writer", {})
    return options if "engine" in own or "region" in own else {**options, "writer": {"passages": True, **own}}


def for_whole_pages(options: StageOptions) -> StageOptions:
    """For references: the same engines and models, without what singles out a part of the other page."""
    own = options.get("writer", {})
    return {**options, "writer": {name: value for name, value in own.items() if name not in ("region", "passages")}}


def hand_reader(model: str | None) -> Reader:
    return Reader(["writer"], with_passages({}), {"writer": model} if model else {})


def describe_hand(label: str, pages: Iterable[Page]) -> list[Writer]:
    """The hand on each page that has enough writing. At least one must."""
    if not (found := [page.writer for page in pages if page.HasField("writer")]):
        raise BadInput(f"{label} has too little writing to describe the hand")
    return found


def references_in(folder: Path, reader: Reader, threads: int, report: Callable[[str], None]) -> dict[str, list[Writer]]:
    """From a folder with one subfolder for each writer."""
    files = images_in([folder])
    if loose := [path for path in files if path.parent == folder]:
        raise BadInput(f"{loose[0]} belongs to no writer; {folder} needs one subfolder for each")
    pages: dict[str, list[Page]] = defaultdict(list)
    for path, number, page in reader.read_all(files, threads):
        if not page.HasField("writer"):
            report(f"{path}, page {number}: warning: too little writing to serve as a reference")
        name = path.relative_to(folder).parts[0].encode(errors="replace").decode()
        pages[name].append(Page(writer=page.writer) if page.HasField("writer") else Page())
    return {name: describe_hand(str(folder / name), own) for name, own in pages.items()}
