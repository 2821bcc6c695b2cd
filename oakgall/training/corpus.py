"""Training and evaluation data: folders of pages with their truth, or a CSV that lists them."""

import csv
import io
import logging
import os
import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from oakgall import geometry
from oakgall.errors import BadInput
from oakgall.files import read_text
from oakgall.formats.reading import read_layout
from oakgall.geometry import Array
from oakgall.intake import SUFFIXES, read_one_page
from oakgall.library import Reader
from oakgall.page import HANDWRITTEN, PRINTED
from oakgall.scan import Scan
from oakgall.strips import place_crop
from oakgall.v1.page_pb2 import Page, Point

SPLITS = ("train", "validation", "calibration")
# A foreign line is one in a script that the model is to recognise as unknown, and not to read.
FOREIGN = "foreign"
PRODUCTIONS = (HANDWRITTEN, PRINTED, FOREIGN)
_MASK_ENDING = re.compile(r"[_.](target|gt|mask)$", re.IGNORECASE)
_MASK_FOLDERS = ("gt", "truth", "masks")
_YES_OR_NO = dict.fromkeys(("", "1", "1.0", "true", "yes"), True) | dict.fromkeys(("0", "0.0", "false", "no"), False)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """One page image and what is known to be true of it."""

    image: Path
    manuscript: str
    group: str = ""
    xml: Path | None = None
    mask: Path | None = None
    # For an image of one line, the file with its text.
    line_text: Path | None = None
    # One of PRODUCTIONS, or empty if it is not known.
    production: str = ""
    script_class: str = ""
    years: tuple[int, int] | None = None
    years_are_sure: bool = True
    layout_complete: bool = True
    split: str = ""
    # Whether it is a validation page only because the data named none.
    is_held_back: bool = False

    def load(self) -> tuple[Scan, Page]:
        """The image in grey, and the truth's lines if there is any."""
        scan = read_one_page(self.image, colour=False).grey()
        return scan, self.truth(scan) or Page(width=scan.width, height=scan.height)

    def load_lined(self) -> tuple[Scan, Page]:
        """The same, with the lines that the layout stage finds if the truth has none."""
        scan, page = self.load()
        return scan, page if self.has_lines else _layout_reader().read_scan(scan).page

    @property
    def has_lines(self) -> bool:
        return bool(self.xml or self.line_text)

    def truth(self, scan: Scan) -> Page | None:
        if self.xml or not self.line_text:
            return read_layout(self.xml.read_bytes(), scan) if self.xml else None
        page, text = Page(width=scan.width, height=scan.height), read_text(self.line_text).strip()
        if len(text.splitlines()) > 1:
            raise BadInput(f"{self.line_text} has several lines; a .gt.txt file goes with the image of one line")
        if place := place_crop(scan):
            outline = geometry.band(place.baseline, place.ascent, place.descent)
            page.regions.add(id="r1", type="main").lines.add(
                id="r1l1",
                text=" ".join(unicodedata.normalize("NFC", text).split()),
                baseline=geometry.to_points(place.baseline, scan.width, scan.height),
                polygon=[Point(x=x, y=y) for x, y in np.rint(outline).astype(int).tolist()],
            )
        return page


@cache
def _layout_reader() -> Reader:
    return Reader(["layout"])


def find_samples(sources: Sequence[Path], root: Path | None = None) -> list[Sample]:
    """`root` is where a CSV's paths start, by default the folder that it is in."""
    samples = []
    for source in sources:
        if source.is_dir():
            samples += _folder_samples(source)
        elif source.suffix.lower() in (".csv", ".tsv") and source.is_file():
            samples += _listed_samples(source, root or source.parent)
        else:
            raise BadInput(f"{source}: expected a folder of pages or a CSV that lists them")
    return samples


def assign_splits(samples: Sequence[Sample]) -> list[Sample]:
    """Keep the stated splits. If none is for validation, hold back a tenth of the pages, the same ones every time."""
    learnable = [each for each in samples if each.split in ("", "train")]
    learnable.sort(key=lambda each: zlib.crc32(os.fsencode(each.image.name)))
    has_validation = any(each.split == "validation" for each in samples)
    held = set() if has_validation or len(learnable) < 2 else set(learnable[: max(1, len(learnable) // 10)])
    return [
        replace(each, split="validation" if each in held else each.split or "train", is_held_back=each in held)
        for each in samples
    ]


def sampling_weights(samples: Sequence[Sample], damping: float = 0.7) -> Array:
    """A probability for each item, so that large manuscripts and groups count for less than their size."""
    sizes = Counter((each.group, each.manuscript) for each in samples)
    groups: dict[str, float] = {}
    for (group, _), size in sizes.items():
        groups[group] = groups.get(group, 0) + size**damping
    weights = np.array(
        [sizes[each.group, each.manuscript] ** (damping - 1) * groups[each.group] ** -0.3 for each in samples]
    )
    return np.asarray(weights / weights.sum())


def _folder_samples(folder: Path) -> list[Sample]:
    files = sorted(
        path for path in folder.rglob("*") if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    layouts, masks, images = defaultdict[str, list[Path]](list), defaultdict[str, list[Path]](list), list[Path]()
    for path in files:
        if path.suffix.lower() == ".xml":
            inner = Path(path.stem)
            layouts[inner.stem if inner.suffix.lower() in {*SUFFIXES, ".page", ".alto"} else path.stem].append(path)
    for path in (each for each in files if each.suffix.lower() in SUFFIXES):
        is_mask = _MASK_ENDING.search(path.stem) or (
            path.parent != folder and path.parent.name.lower() in _MASK_FOLDERS
        )
        (masks[_MASK_ENDING.sub("", path.stem)] if is_mask and path.stem not in layouts else images).append(path)
    namesakes = Counter(image.stem for image in images)

    def partner(image: Path, candidates: list[Path]) -> Path | None:
        """The nearest in the tree. Where names repeat, it must be beside the image, or one folder down or across."""
        near = [
            each
            for each in candidates
            if image.parent in each.parents[:2]
            or (each.parent.parent == image.parent.parent and each.parent not in image_folders)
        ]
        found = near or (candidates if namesakes[image.stem] == 1 else [])
        return min(found, key=lambda each: (each.parent != image.parent, len(each.name)), default=None)

    image_folders = {image.parent for image in images}
    samples = [
        Sample(
            image,
            manuscript=str(image.parent),
            group=folder.name,
            xml=partner(image, layouts[image.stem]),
            mask=partner(image, masks[image.stem.removesuffix("_source")]),
            line_text=_line_text_of(image),
        )
        for image in images
    ]
    bare = [each.image for each in samples if not (each.has_lines or each.mask)]
    if 0 < len(bare) < len(samples):
        log.warning("%d of %d images have no XML, .gt.txt or mask, such as %s", len(bare), len(samples), bare[0])
    return samples


def _line_text_of(image: Path) -> Path | None:
    """NAME.gt.txt, also for the NAME.bin.png and NAME.nrm.png of older tools."""
    stems = (image.stem, image.stem.removesuffix(".bin").removesuffix(".nrm"))
    return next((path for stem in stems if (path := image.with_name(f"{stem}.gt.txt")).is_file()), None)


def _listed_samples(listing: Path, root: Path) -> list[Sample]:
    text = read_text(listing)
    for delimiter in ",;\t":
        # A title or a "sep=" line may stand above the header.
        start = next(
            (
                row
                for row, line in enumerate(text.split("\n", 20)[:20])
                if {"image", "file"} & {*_cells(line.lower(), delimiter)}
            ),
            None,
        )
        if start is not None:
            break
    else:
        raise BadInput(f"{listing}: no column is named 'image'")
    reader = csv.reader(
        io.StringIO(text.split("\n", start)[-1]), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    samples = []
    try:
        names = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in next(reader)]
        for row in filter(any, ([cell.strip() for cell in row] for row in reader)):
            if any(row[len(names) :]):
                raise ValueError(
                    f"it has more cells than the header; put quotes around a cell that holds {delimiter!r}"
                )
            samples.append(_listed_sample(dict(zip(names, row, strict=False)), root))
    except (ValueError, csv.Error) as error:
        raise BadInput(f"{listing}, line {start + reader.line_num}: {error}") from None
    return samples


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip(' "') for cell in line.split(delimiter)]


def _listed_sample(row: dict[str, str], root: Path) -> Sample:
    def path(column: str) -> Path | None:
        if not row.get(column):
            return None
        found = root / row.get("repository", "") / row[column]
        if not found.is_file():
            raise ValueError(f"{found} does not exist; --root says where the paths start")
        return found

    image, split = path("image") or path("file"), row.get("split", "").lower()
    if image is None:
        raise ValueError("the image column is empty")
    if split not in ("", *SPLITS):
        raise ValueError(f"the split is {split!r}; expected one of {', '.join(SPLITS)}")
    if (complete := row.get("layout_complete", "").lower()) not in _YES_OR_NO:
        raise ValueError(f"layout_complete is {complete!r}; expected 1 or 0")
    if (production := row.get("production", "").lower()) not in ("", *PRODUCTIONS):
        raise ValueError(f"the production is {production!r}; expected one of {', '.join(PRODUCTIONS)}")
    return Sample(
        image,
        manuscript=row.get("writer") or row.get("manuscript") or str(image),
        group=row.get("group", ""),
        xml=path("xml"),
        mask=path("mask"),
        line_text=_line_text_of(image),
        production=production,
        script_class=row.get("script_class") or row.get("script", ""),
        years=_years(row),
        years_are_sure=row.get("date_source", "").lower() != "unverified",
        layout_complete=_YES_OR_NO[complete],
        split=split,
    )


def _years(row: dict[str, str]) -> tuple[int, int] | None:
    ends = (row.get("not_before", ""), row.get("not_after", ""))
    stated = "-".join(ends) if any(ends) else row.get("year", "")
    if not stated:
        return None
    match = re.fullmatch(r"(\d{3,4})(?:\.0+)?(?:\s*[-\u2013/]\s*(\d{3,4})(?:\.0+)?)?", stated)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise ValueError(f"cannot read the date {stated!r}; write a year or a range, as in 1342 or 1301-1400")
    return int(match[1]), int(match[2] or match[1])
