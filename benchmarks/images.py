"""The speed of binarization and enhancement on one core, with their images made but not encoded."""

import time
from pathlib import Path
from typing import Any

import cv2
import typer

from oakgall import Reader
from oakgall.intake import read_one_page
from oakgall.scan import Scan

_WAYS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "binarization": ("binarization", "binarized", {}),
    "enhancement": ("enhancement", "enhanced", {}),
    "enhancement with restoration": ("enhancement", "enhanced", {"restoration": True}),
}


def main(folder: Path, every: int = 8) -> None:
    cv2.setNumThreads(1)
    pages = [read_one_page(path).pixels for path in sorted(folder.rglob("*.jpg"))[::every]]
    megapixels = sum(each.shape[0] * each.shape[1] for each in pages) / 1e6
    for name, (stage, image, options) in _WAYS.items():
        reader = Reader([stage], {stage: options}, formats=[image])
        reader.load()
        began = time.process_time()
        for pixels in pages:
            reader.read_scan(Scan(pixels))
        seconds = time.process_time() - began
        print(f"{name}: {seconds / len(pages):.3f} s a page, {megapixels / seconds:.1f} megapixels a second")


if __name__ == "__main__":
    typer.run(main)
