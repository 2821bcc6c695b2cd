"""`oakgall eval layout`."""

from collections.abc import Sequence

from oakgall.geometry import Array, to_array
from oakgall.page import lines_of
from oakgall.scoring import Scores, baseline_f
from oakgall.training.corpus import Sample
from oakgall.training.evaluation import Bench
from oakgall.v1.page_pb2 import Page


def evaluate(bench: Bench, samples: Sequence[Sample]) -> Scores:
    results = bench.read([each for each in samples if each.xml and each.layout_complete], "a PAGE or ALTO file")
    pages = [(_baselines(truth), _baselines(result.page)) for _, truth, result in results]
    return {**baseline_f(pages), "pages": len(pages)}


def _baselines(page: Page) -> list[Array]:
    return [to_array(line.baseline) for line in lines_of(page) if len(line.baseline) > 1]
