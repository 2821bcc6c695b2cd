"""Time and peak memory of `oakgall run` on a 200-megapixel TIFF and on PDFs of 50 and 500 pages."""

import multiprocessing
import tempfile
from pathlib import Path

from benchmarks.measure import OAKGALL, cost_of


def make_files(folder: Path) -> None:
    from PIL import Image

    from oakgall.synth import sample_page

    page = Image.fromarray(sample_page()[0])
    page.resize((13_600, 14_710)).save(folder / "200-megapixels.tif", compression="jpeg", quality=90)
    small = page.crop((0, 0, 1200, 500))
    for count in (50, 500):
        small.save(folder / f"{count}-pages.pdf", save_all=True, append_images=[small] * (count - 1), resolution=200)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        # In another process: a child's peak memory starts from its parent's.
        maker = multiprocessing.Process(target=make_files, args=(Path(name),))
        maker.start()
        maker.join()
        for path in sorted(Path(name).iterdir()):
            cost = cost_of(*OAKGALL, "run", path, "-o", Path(name, "out"), "--jobs", 1)
            print(f"{path.name}: {cost.cpu_seconds:.1f} CPU s, {cost.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
