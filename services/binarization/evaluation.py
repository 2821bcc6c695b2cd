"""`oakgall eval binarization`."""

from collections.abc import Sequence

import numpy as np

from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.intake import read_one_page
from oakgall.scan import Scan
from oakgall.scoring import Scores, ink_scores
from oakgall.training.corpus import Sample
from oakgall.training.evaluation import Bench


def true_ink(sample: Sample, scan: Scan) -> Array:
    assert sample.mask
    ink: Array = read_one_page(sample.mask, colour=False).grey().pixels < 128
    if ink.shape != (scan.height, scan.width):
        raise BadInput(f"the mask {sample.mask} has another size than its image")
    # Some sets draw ink in white. Ink is never most of a page.
    return ~ink if ink.mean() > 0.5 else ink


def evaluate(bench: Bench, samples: Sequence[Sample]) -> Scores:
    pages = [
        ink_scores(true_ink(sample, result.images["original"]), result.images["binarized"].pixels < 128)
        for sample, _, result in bench.read([each for each in samples if each.mask], "a mask")
    ]
    return {**{name: float(np.mean([page[name] for page in pages])) for name in pages[0]}, "images": len(pages)}
