"""What the error rates do not show.

python -m benchmarks.transcription words PAGES...
python -m benchmarks.transcription crops PAGES
python -m benchmarks.transcription forms TEXT FONTS PRINT_FONTS
python -m benchmarks.transcription tuning PAGES
"""

import json
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import typer
from rapidfuzz.distance import Levenshtein

from benchmarks.measure import OAKGALL
from oakgall import geometry, registry
from oakgall.library import Reader
from oakgall.local import LocalStage
from oakgall.page import lines_of, plain
from oakgall.rpc.images import put_raster
from oakgall.scan import Scan
from oakgall.scoring import error_rates
from oakgall.synth import Style
from oakgall.synth.pages import passage, render_form
from oakgall.training.corpus import find_samples
from oakgall.v1.htr_pb2 import RecognizeLinesRequest
from oakgall.v1.page_pb2 import Line
from oakgall_services.htr.crops import recognize_lines

app = typer.Typer(add_completion=False)


def _matches(true: Line, read: Line) -> Iterator[tuple[int, int]]:
    """The indexes, in the truth and in the reading, of each word that was read right."""
    edits = Levenshtein.editops(plain(true.text).split(), [plain(word.text) for word in read.words])
    return ((block.a + at, block.b + at) for block in edits.as_matching_blocks() for at in range(block.size))


def _report(scores: Mapping[str, Sequence[bool]]) -> None:
    print(
        json.dumps({name: [round(100 * float(np.mean(each)), 1), len(each)] for name, each in sorted(scores.items())})
    )


@app.command()
def words(folders: list[Path]) -> None:
    """Names (capitals not at a line's start or after a stop) and numbers by decoder, and confident words."""
    readers = {decoder: Reader(["htr"], {"htr": {"decoder": decoder}}) for decoder in ("beam", "greedy")}
    scores = defaultdict[str, list[bool]](list)
    for scan, truth in (sample.load() for sample in find_samples(folders)):
        for decoder, reader in readers.items():
            for true, read in zip(lines_of(truth), lines_of(reader.read_scan(scan, layout=truth).page), strict=True):
                right, texts = dict(_matches(true, read)), plain(true.text).split()
                for at, text in enumerate(texts):
                    if any(map(str.isdecimal, text)):
                        scores[f"numbers and dates right, {decoder}"].append(at in right)
                    elif at and text.istitle() and not texts[at - 1].endswith("."):
                        scores[f"names right, {decoder}"].append(at in right)
                sure = [at for at, word in enumerate(read.words) if word.confidence > 0.9 and texts]
                scores[f"words over 0.9 right, {decoder}"] += [at in right.values() for at in sure]
    _report(scores)


@app.command()
def crops(folder: Path) -> None:
    """Each line's plain bounding box, through RecognizeLines."""
    stage, pairs = LocalStage(registry.stage("htr")), list[tuple[str, str]]()
    for scan, truth in (sample.load() for sample in find_samples([folder])):
        request, lines = RecognizeLinesRequest(), [line for line in lines_of(truth) if line.polygon]
        for line in lines:
            (left, top), _, (right, bottom), _ = geometry.bounding_rectangle(
                geometry.to_array(line.polygon).clip(0)
            ).astype(int)
            put_raster(Scan(scan.pixels[top : bottom + 1, left : right + 1]), request.lines.add().image)
        pairs += [
            (line.text, read.text) for line, read in zip(lines, recognize_lines(stage, request).results, strict=True)
        ]
    print(json.dumps(error_rates(pairs)))


@app.command()
def forms(text: Path, fonts: Path, print_fonts: Path, pages: int = 20) -> None:
    """Of the words read right on synthetic forms, those that are also marked right."""
    reader, random, scores = Reader(["htr"]), np.random.default_rng(100), defaultdict[str, list[bool]](list)
    source = passage(text.read_text(encoding="utf-8").split(), random)
    for _ in range(pages):
        pixels, truth = render_form(
            source, Style.drawn(sorted(fonts.iterdir()), sorted(print_fonts.iterdir()), random), random
        )
        for true, read in zip(
            lines_of(truth), lines_of(reader.read_scan(Scan(pixels), layout=truth).page), strict=True
        ):
            for at, own in _matches(true, read):
                scores[true.words[at].production].append(true.words[at].production == read.words[own].production)
    _report(scores)


@app.command()
def tuning(folder: Path, minutes: float = 2, every: int = 1) -> None:
    """Fine-tune on NAME_1, and score on NAME_2."""

    def error(pages: Path, model: object) -> float:
        command = [*OAKGALL, "eval", "htr", str(pages), "--model", str(model)]
        return float(json.loads(subprocess.check_output(command))["cer"])

    gains = []
    for second in sorted(folder.glob("*_2.jpg"))[::every]:
        with tempfile.TemporaryDirectory() as name:
            for number in "12":
                Path(name, number).mkdir()
                for path in folder.glob(f"{second.stem[:-1]}{number}.*"):
                    shutil.copy(path, Path(name, number))
            training = [
                "train",
                "htr",
                f"{name}/1",
                "-o",
                f"{name}/model",
                "--from",
                "default",
                "--minutes",
                str(minutes),
            ]
            subprocess.run([*OAKGALL, *training, "--jobs", "1"], check=True, capture_output=True)
            before, after = (error(Path(name, "2"), model) for model in ("default", f"{name}/model"))
        gains.append(1 - after / before)
        print(f"{second.stem}: {before} to {after}", flush=True)
    print(f"{np.mean(gains):.0%} fewer errors, over {len(gains)} manuscripts")


if __name__ == "__main__":
    app()
