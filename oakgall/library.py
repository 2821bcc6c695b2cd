"""The library call: the whole chain in this process."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

from oakgall import registry
from oakgall.chain import Result, run_chain
from oakgall.formats.catalogue import images_for
from oakgall.formats.reading import read_layout
from oakgall.intake import Document
from oakgall.local import LocalStage
from oakgall.plan import StageOptions, plan
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Page

Source = str | PathLike[str] | bytes


class Reader:
    """Loads its models once and reads any number of pages, from any number of threads.

        reader = Reader(stages=["htr"], options={"htr": {"decoder": "greedy"}})
        for result in reader.read("letter.jpg"):
            print(result.page.text)

    `formats` names those that the results will be written in, so that the images they need are kept.
    `models` maps a stage to an installed model's name or a path.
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
        self._runners = {
            step.stage.name: LocalStage(step.stage, step.choice.name, paths.get(step.stage.name))
            for step in (*self._plans[False], *self._mentioned)
        }

    def load(self, has_layout: bool = False) -> None:
        """Load the models and check the options now, and not at the first page."""
        for step in (*self._plans[has_layout], *self._mentioned):
            with self._runners[step.stage.name].call(step.choice):
                pass

    def read(self, source: Source, layout: Source | None = None) -> Iterator[Result]:
        """A result for each page of a file. `layout` is a PAGE or ALTO file whose lines are kept."""
        markup = None if layout is None else layout if isinstance(layout, bytes) else Path(layout).read_bytes()
        name = "" if isinstance(source, bytes) else Path(source).name
        with Document(source if isinstance(source, bytes) else Path(source)) as document:
            for index in range(len(document)):
                scan = document.scan(index)
                yield self.read_scan(
                    scan, name, read_layout(markup, scan, index, len(document)) if markup is not None else None
                )

    def read_scan(self, scan: Scan, name: str = "", layout: Page | None = None) -> Result:
        return run_chain(self._plans[layout is not None], self._runners, scan, name, layout)


def analyze(source: Source, stages: Sequence[str] = (), options: StageOptions | None = None) -> list[Page]:
    """The pages of one file. For many files, keep a Reader."""
    return [result.page for result in Reader(stages, options).read(source)]
