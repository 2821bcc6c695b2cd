"""`oakgall eval htr`."""

from collections.abc import Sequence

from oakgall.page import lines_of
from oakgall.scoring import Scores, error_rates
from oakgall.training.corpus import Sample
from oakgall.training.evaluation import Bench


def evaluate(bench: Bench, samples: Sequence[Sample]) -> Scores:
    results = bench.read([each for each in samples if each.has_lines], "a PAGE, ALTO or .gt.txt file")
    return error_rates(
        [
            (true.text, read.text)
            for _, truth, result in results
            for true, read in zip(lines_of(truth), lines_of(result.page), strict=True)
        ]
    )
