"""The pages that the benchmarks read."""

import shutil
from pathlib import Path

from PIL import Image

from oakgall import geometry
from oakgall.formats.reading import transcriptions_in
from oakgall.page import lines_of
from oakgall.training.corpus import find_samples

_REPEATS = 5


def make_inputs(pages: Path, every: int, folder: Path) -> None:
    """A subfolder for each kind of input."""
    samples = [each for each in find_samples([pages]) if each.xml]
    usual = [each.image for each in samples[::every]]
    densest = max(samples, key=lambda each: len("".join(transcriptions_in(each.xml.read_bytes()))) if each.xml else 0)
    longest = max(lines_of(samples[0].load()[1]), key=lambda line: len(line.text))
    corners = geometry.bounding_rectangle(geometry.to_array(longest.polygon))[::2].astype(int)
    with Image.open(samples[0].image) as image:
        image.crop(tuple(corners.ravel().tolist())).save(folder / "line.jpg", quality=90)
        factor = (100e6 / (image.width * image.height)) ** 0.5
        image.resize((int(image.width * factor), int(image.height * factor))).save(folder / "huge.jpg", quality=85)
    kinds = {
        "one line": [folder / "line.jpg"] * 4 * _REPEATS,
        "usual pages": usual,
        "ten times as many": usual * 10,
        "dense folio": [densest.image] * _REPEATS,
        "100 megapixels": [folder / "huge.jpg"],
    }
    for kind, files in kinds.items():
        (folder / kind).mkdir()
        for number, path in enumerate(files):
            shutil.copy(path, folder / kind / f"{number:04}.jpg")
