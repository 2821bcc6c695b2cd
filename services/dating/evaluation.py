"""`oakgall eval dating`."""

from collections.abc import Sequence

import numpy as np

from oakgall.scoring import Scores, years_outside
from oakgall.training.corpus import Sample
from oakgall.training.evaluation import Bench


def evaluate(bench: Bench, samples: Sequence[Sample]) -> Scores:
    dated, undated = [], 0
    for sample, _, result in bench.read([each for each in samples if each.years], "a date; list the pages in a CSV"):
        assert sample.years
        (first, last), found = sample.years, result.page.dating
        if result.page.HasField("dating"):
            meets = found.earliest <= last and first <= found.latest
            dated.append((years_outside(found.year, first, last), 100 * meets, found.latest - found.earliest))
        else:
            undated += 1
    means = np.mean(dated, axis=0).tolist() if dated else []
    return {
        **dict(zip(("years_outside", "covered", "interval_years"), means, strict=False)),
        "pages": len(dated),
        "undated": undated,
    }
