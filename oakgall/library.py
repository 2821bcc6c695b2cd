"""The library call: the whole chain in this process."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path

from oakgall import registry
from oakgall.chain import Result, compare_with, page_of_transcript, run_chain
from oakgall.errors import BadInput
from oakgall.formats.catalogue import images_for
from oakgall.formats.reading import read_layout
from oakgall.intake import Document
from oakgall.local import LocalStage
from oakgall.parallel import in_parallel
from oakgall.plan import StageOptions, plan
from oakgall.scan import Scan
from oakgall.sources import images_in
from oakgall.v1.page_pb2 import Page, Writer

Source = str | PathLike[str] | bytes


class Reader:
    """Loads its models once and reads any number of pages, from any number of threads.

        reader = Reader(stages=["htr"], options={"htr": {"decoder": "greedy"}})
        for result in reader.read("letter.jpg"):
            print(result.page.text)

    `formats` names those that the results will be written in, so that the images they need are kept.
    `models` maps a stage to an installed model's name or a path.
    Once `references` holds writers' samples by name, each page's hand is matched against them.
    """

    def __init__(
        self,
        stages: Sequence[str] = (),
        options: StageOptions | None = None,
        models: Mapping[str, str | PathLike[str]] | None = None,
        formats: Sequence[str] = (),
    ) -> None:
        paths = {registry.stage(name).name: str(path) for name, path in (models or {}).items()}
        self._plans = {supplied: plan(stages, options, images_for(formats), supplied) for supplied in (False, True)}
        # A stage that is given options and does not run still has them checked, so that a slip does not go unseen.
        mentioned = {*paths, *(options or {})}
        self._mentioned = [step for step in plan((), options) if step.stage.name in mentioned]
        self.references: Mapping[str, Sequence[Writer]] = {}
        self._runners = {
            step.stage.name: LocalStage(step.stage, step.choice.name, paths.get(step.stage.name))
            for step in (*self._plans[False], *self._mentioned)
        }

    def load(self, has_layout: bool = False) -> None:
        """Load the models and check the options now, and not at the first page."""
        for step in (*self._plans[has_layout], *self._mentioned):
            with self._runners[step.stage.name].call(step.choice):
                pass

    def read(self, source: Source, layout: Source | None = None, transcript: str | None = None) -> Iterator[Result]:
        """A result for each page of a file.

        `layout` is a PAGE or ALTO file whose lines are kept. The words of a `transcript` are placed on the lines.
        """
        markup = None if layout is None else layout if isinstance(layout, bytes) else Path(layout).read_bytes()
        name = "" if isinstance(source, bytes) else Path(source).name
        with Document(source if isinstance(source, bytes) else Path(source)) as document:
            for index in range(len(document)):
                scan = document.scan(index)
                lines = None if markup is None else read_layout(markup, scan, index, len(document))
                yield self.read_scan(scan, name, lines, page_of_transcript(transcript, index, len(document)))

    def read_all(self, places: Sequence[Path], threads: int) -> Iterator[tuple[Path, int, Page]]:
        """Each page of some files and folders, in order, with its file and its number there."""

        def read_file(path: Path) -> list[tuple[Path, int, Page]]:
            try:
                return [(path, number, result.page) for number, result in enumerate(self.read(path), 1)]
            except BadInput as error:
                raise type(error)(f"{path}: {error}") from None

        return chain.from_iterable(in_parallel(read_file, images_in(places), threads))

    def read_scan(
        self, scan: Scan, name: str = "", layout: Page | None = None, transcript: str | None = None
    ) -> Result:
        result = run_chain(self._plans[layout is not None], self._runners, scan, name, layout)
        compare_with(result.page, transcript, self.references)
        return result


def analyze(source: Source, stages: Sequence[str] = (), options: StageOptions | None = None) -> list[Page]:
    """The pages of one file. For many files, keep a Reader."""
    return [result.page for result in Reader(stages, options).read(source)]
