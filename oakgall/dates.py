"""Distributions over years, as the contract carries them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.v1.page_pb2 import Dating, ScriptClass, YearDistribution

_EARLIEST_MEDIAN_LATEST = (0.1, 0.5, 0.9)


def dating_of(first_year: int, step_years: int, chances: Array) -> Dating:
    edges = first_year + step_years * np.arange(len(chances) + 1)
    years = np.interp(_EARLIEST_MEDIAN_LATEST, np.concatenate([[0], chances.cumsum()]), edges)
    earliest, year, latest = np.rint(years).astype(int).tolist()
    distribution = YearDistribution(first_year=first_year, step_years=step_years, chances=chances.round(5).tolist())
    return Dating(year=year, earliest=earliest, latest=latest, distribution=distribution)


def pooled(pages: Sequence[Dating]) -> Dating:
    """One estimate for the pages of one document.

    It is their geometric mean and not their product: pages in one hand repeat the same evidence, and its errors.
    """
    scales = {
        (each.distribution.first_year, each.distribution.step_years, len(each.distribution.chances)) for each in pages
    }
    if len(scales) != 1 or not pages[0].distribution.chances:
        raise BadInput("dates can be pooled only if they have distributions from one model")
    mean = np.exp(np.log(np.array([each.distribution.chances for each in pages]) + 1e-5).mean(axis=0))
    dating, scripts = dating_of(*scales.pop()[:2], mean / mean.sum()), defaultdict[str, float](float)
    for script in (script for each in pages for script in each.scripts):
        scripts[script.name] += script.chance / len(pages)
    dating.scripts.extend(ranked_scripts(scripts))
    return dating


def ranked_scripts(chances: dict[str, float]) -> list[ScriptClass]:
    return [
        ScriptClass(name=name, chance=round(chances[name], 4))
        for name in sorted(chances, key=lambda name: -chances[name])
    ]
