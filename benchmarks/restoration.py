"""What enhancement does for transcription and binarization, on clean pages and on aged copies of them.

python -m benchmarks.restoration CLEAN_PAGES AGED_PAGES
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import typer

from oakgall.intake import read_one_page
from oakgall.library import Reader
from oakgall.page import lines_of
from oakgall.scoring import error_rates, ink_scores
from oakgall.training.corpus import find_samples

_READS_ENHANCED = {"htr": {"image": "enhanced"}, "binarization": {"image": "enhanced"}}
_WAYS: dict[str, dict[str, Any]] = {
    "original": {},
    "enhanced": _READS_ENHANCED,
    "restored": {**_READS_ENHANCED, "enhancement": {"restoration": True}},
    "binarized": {"htr": {"image": "binarized"}},
}


def main(clean: Path, aged: Path, ways: str = ",".join(_WAYS), every: int = 1) -> None:
    readers = {way: Reader(["binarization", "htr"], _WAYS[way], formats=["binarized"]) for way in ways.split(",")}
    texts, inks = defaultdict[str, list[tuple[str, str]]](list), defaultdict[str, list[float]](list)
    for sample in find_samples([clean])[::every]:
        (_, truth), true_ink = sample.load(), None
        for state, path in (("clean", sample.image), ("aged", aged / sample.image.name)):
            scan = read_one_page(path)
            for way, reader in readers.items():
                result = reader.read_scan(scan, layout=truth)
                pairs = zip(lines_of(truth), lines_of(result.page), strict=True)
                texts[f"{state} {way}"] += [(true.text, read.text) for true, read in pairs]
                ink = result.images["binarized"].pixels < 128
                true_ink = ink if true_ink is None else true_ink
                inks[f"{state} {way}"].append(ink_scores(true_ink, ink)["f"])
    for name, own in texts.items():
        print(
            json.dumps(
                {"pages": name, "cer": round(error_rates(own)["cer"], 2), "ink_f": round(np.mean(inks[name]), 1)}
            )
        )


if __name__ == "__main__":
    typer.run(main)
