"""Run one stage over pages with known truth, exactly as `oakgall run` would."""

from collections.abc import Iterator, Sequence

from oakgall.chain import Result
from oakgall.errors import BadInput, OakgallError
from oakgall.intake import read_one_page
from oakgall.library import Reader
from oakgall.parallel import in_parallel
from oakgall.plan import StageOptions
from oakgall.stage import Stage
from oakgall.training.corpus import Sample
from oakgall.v1.page_pb2 import Page


class Bench:
    def __init__(self, stage: Stage, model: str | None, options: StageOptions, jobs: int) -> None:
        self._stage, self._jobs = stage, jobs
        formats = [stage.makes_image] if stage.makes_image else []
        self._reader = Reader([stage.name], options, {stage.name: model} if model else {}, formats)

    def read(self, samples: Sequence[Sample], truth_needed: str) -> Iterator[tuple[Sample, Page, Result]]:
        """Each sample with its true page and the stage's result. A stage that needs lines gets the true ones."""
        if not samples:
            raise BadInput(f"nothing to score: no image has {truth_needed}")
        return in_parallel(self._read_one, samples, self._jobs)

    def _read_one(self, sample: Sample) -> tuple[Sample, Page, Result]:
        try:
            scan = read_one_page(sample.image)
            truth = sample.truth(scan)
            return (
                sample,
                truth or Page(),
                self._reader.read_scan(scan, sample.image.name, truth if self._stage.needs else None),
            )
        except OakgallError as error:
            raise type(error)(f"{sample.image}: {error}") from None
