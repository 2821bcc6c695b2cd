"""`oakgall eval writer`."""

from collections.abc import Sequence

import numpy as np

from oakgall.errors import BadInput
from oakgall.scoring import Scores, retrieval_scores
from oakgall.training.corpus import Sample
from oakgall.training.evaluation import Bench


def evaluate(bench: Bench, samples: Sequence[Sample]) -> Scores:
    writers = [sample.manuscript for sample in samples]
    if not 1 < len(set(writers)) < len(writers):
        raise BadInput(
            "scoring needs two writers or more, one with several pages: a folder each, or a CSV column 'writer'"
        )
    found = [list(result.page.writer.embedding) for _, _, result in bench.read(samples, "a writer")]
    size = max(1, *map(len, found))
    return retrieval_scores(np.array([embedding or [0.0] * size for embedding in found]), writers)
