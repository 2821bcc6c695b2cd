"""Many inputs into one folder of results. A bad file or page costs only itself."""

import itertools
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from oakgall.chain import Result, failed_page, page_of_transcript
from oakgall.errors import BadInput, OakgallError
from oakgall.files import read_text
from oakgall.formats.catalogue import FORMATS, format_named
from oakgall.formats.reading import read_layout
from oakgall.intake import SUFFIXES, Document
from oakgall.library import Reader
from oakgall.outputs import OutputFolder
from oakgall.parallel import in_parallel, in_processes
from oakgall.scan import Scan
from oakgall.sources import FileSource, ManifestSource, Source, files_in, is_url
from oakgall.v1.page_pb2 import Page

_NOT_IMAGES = (".xml", ".txt", ".json", ".csv", ".md", ".hocr")


@dataclass(frozen=True)
class _Input:
    label: str
    source: Source
    stem: str


@dataclass(frozen=True)
class _Outcome:
    # This page's share of each format that joins pages, by suffix.
    pieces: dict[str, bytes]
    warnings: Sequence[str] = ()
    error: str | None = None


class Batch:
    def __init__(
        self,
        reader: Reader,
        locations: Sequence[str],
        output: Path,
        formats: Sequence[str],
        layouts: Path | None,
        report: Callable[[str], None],
        transcripts: Path | None = None,
    ) -> None:
        self._reader, self._layouts, self._transcripts, self._report = reader, layouts, transcripts, report
        self._formats = [format_named(name) for name in formats]
        self._output = OutputFolder(output)
        self._claimed: set[str] = set()
        self._names: set[PurePosixPath] = set()
        self._inputs: dict[str, _Input] = {}
        self.pages_read = self.failures = 0
        for location in locations:
            with self._reporting(location):
                self._add(location)
        self.page_count = sum(each.source.page_count for each in self._inputs.values())

    def run(self, jobs: int) -> Iterator[None]:
        """Yields after each page."""
        pages = [(each, index) for each in self._inputs.values() for index in range(each.source.page_count)]
        # Processes cannot share the connections that a manifest holds open.
        is_local = all(isinstance(each.source, FileSource) for each in self._inputs.values())
        outcomes = (in_processes if is_local else in_parallel)(self._read_page, pages, jobs)
        for each in self._inputs.values():
            own = []
            for number, outcome in enumerate(itertools.islice(outcomes, each.source.page_count), 1):
                label = f"{each.label}, page {number}" if each.source.page_count > 1 else each.label
                for message in (
                    *(f"warning: {warning}" for warning in outcome.warnings),
                    *filter(None, [outcome.error]),
                ):
                    self._report(f"{label}: {message}")
                self.failures += outcome.error is not None
                self.pages_read += outcome.error is None
                own.append(outcome)
                yield
            if any(outcome.error is None for outcome in own):
                with self._reporting(each.label):
                    self._write_joined(each, own)

    @contextmanager
    def _reporting(self, label: str) -> Iterator[None]:
        try:
            yield
        except (OakgallError, OSError) as error:
            self.failures += 1
            self._report(f"{label}: {error}")

    def _add(self, location: str) -> None:
        path = Path(location)
        if is_url(location) or (path.suffix.lower() in (".json", ".jsonld") and path.is_file()):
            self._accept(location, ManifestSource(location))
        elif not path.is_dir():
            self._accept(location, FileSource(path, PurePosixPath(path.name)))
        else:
            self._add_folder(path)

    def _add_folder(self, folder: Path) -> None:
        files = files_in(folder, self._output.folder)
        files_left = [
            each for each in files if each.suffix.lower() not in _NOT_IMAGES and not self._output.is_result(each)
        ]
        # A file with an image's suffix must be one. Any other is read if it turns out to be one.
        skipped = [each for each in files_left if each.suffix.lower() not in SUFFIXES and not _is_image(each)]
        if skipped:
            self._report(
                f"{folder}: skipped {len(skipped)} file(s) in no known image format, such as {skipped[0].name}"
            )
        if len(skipped) == len(files_left):
            raise BadInput("the folder holds no images")
        for file in sorted(set(files_left) - set(skipped)):
            with self._reporting(str(file)):
                self._accept(str(file), FileSource(file, PurePosixPath(file.relative_to(folder).as_posix())))

    def _accept(self, label: str, source: Source) -> None:
        """Give the source a stem whose files belong to no other input, of this run or of an earlier one."""
        if source.place in self._inputs:
            return
        plain = str(source.name.with_suffix(""))
        for stem in itertools.chain([plain, str(source.name)], (f"{plain}-{number}" for number in itertools.count(2))):
            names = list(
                {
                    each.file_name(stem, index, source.page_count)
                    for each in self._formats
                    for index in range(source.page_count)
                }
            )
            # Some file systems tell neither case nor Unicode forms apart.
            folded = {unicodedata.normalize("NFC", name).casefold() for name in (*names, f"{stem}/")}
            earlier = filter(
                None, map(self._output.source_of, {*names, *(each.file_name(stem) for each in FORMATS.values())})
            )
            if self._claimed.isdisjoint(folded) and all(
                source.place in each or source.digest in each for each in earlier
            ):
                break
        self._output.check(names)
        # Namesakes in two folders are different pages. Without the suffix, a.jpg and a.png are most likely one.
        if (self._layouts or self._transcripts) and source.name in self._names:
            flag = "--layout-from" if self._layouts else "--text-from"
            raise BadInput(f"another input is also named {source.name}, and {flag} cannot tell them apart")
        self._names.add(source.name)
        if stem != plain:
            self._report(f"{label}: another input has the name {plain}, so its results are named {stem}")
        self._claimed |= folded
        self._inputs[source.place] = _Input(label, source, stem)

    def _read_page(self, task: tuple[_Input, int]) -> _Outcome:
        each, index = task
        source = each.source
        try:
            scan = source.scan(index)
            layout, transcript = self._layout_for(each, index, scan), self._transcript_for(each, index)
            result = self._reader.read_scan(scan, source.name.name, layout, transcript)
            source.mark(index, result.page)
            single = {
                one.file_name(each.stem, index, source.page_count): one.write([result])
                for one in self._formats
                if not one.join
            }
            pieces = {one.suffix: one.write_page(result) for one in self._formats if one.join}
            self._output.write(single, (source.place, source.digest))
        except (OakgallError, OSError, MemoryError) as error:
            cause = str(error) or "out of memory"
            empty = Result(failed_page(source.name.name, cause), {})
            return _Outcome(
                {one.suffix: one.write_page(empty) for one in self._formats if one.shows_failed_pages}, error=cause
            )
        return _Outcome(pieces, list(result.page.warnings))

    def _write_joined(self, each: _Input, outcomes: Sequence[_Outcome]) -> None:
        files = {
            one.file_name(each.stem): b"".join(
                one.join(outcome.pieces[one.suffix] for outcome in outcomes if one.suffix in outcome.pieces)
            )
            for one in self._formats
            if one.join
        }
        self._output.write(files, (each.source.place, each.source.digest))

    def _transcript_for(self, each: _Input, index: int) -> str | None:
        if self._transcripts is None:
            return None
        path = self._transcripts / f"{each.source.name.with_suffix('')}.txt"
        if not path.is_file():
            raise BadInput(f"--text-from has no {path}")
        return page_of_transcript(read_text(path), index, each.source.page_count)

    def _layout_for(self, each: _Input, index: int, scan: Scan) -> Page | None:
        if self._layouts is None:
            return None
        name, page_count = each.source.name, each.source.page_count
        # Transkribus and OCR-D keep the XML in a folder beside the images.
        stems = [each.stem, *(str(name.parent / folder / name.stem) for folder in ("", "page", "alto"))]
        # A file for this page alone, or one for all the pages.
        candidates = [
            (self._layouts / FORMATS[kind].file_name(stem, index, count), *place)
            for stem in stems
            for count, place in ((page_count, (0, 1)), (1, (index, page_count)))
            for kind in ("page", "alto")
        ]
        for path, position, count in candidates:
            if path.is_file():
                try:
                    return read_layout(path.read_bytes(), scan, position, count)
                except BadInput as error:
                    raise BadInput(f"{path}: {error}") from None
        raise BadInput(f"--layout-from has no {candidates[0][0]}")


def _is_image(path: Path) -> bool:
    if path.is_file():
        with suppress(BadInput), Document(path):
            return True
    return False
