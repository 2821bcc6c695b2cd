"""Training and evaluation data: folders of pages with their truth, or a CSV that lists them."""

import csv
import io
import os
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oakgall.errors import BadInput
from oakgall.files import read_text
from oakgall.formats.reading import read_layout
from oakgall.geometry import Array
from oakgall.intake import SUFFIXES, read_one_page
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Page

SPLITS = ("train", "validation", "calibration")
_MASK_ENDINGS = ("_target", "_gt", ".gt", "_mask", ".mask")


@dataclass(frozen=True)
class Sample:
    """One page image and what is known to be true of it."""

    image: Path
    manuscript: str
    group: str = ""
    xml: Path | None = None
    mask: Path | None = None
    years: tuple[int, int] | None = None
    years_are_sure: bool = True
    layout_complete: bool = True
    split: str = ""

    def load(self) -> tuple[Scan, Page]:
        """The image in grey, and the truth's lines if there is any."""
        scan = read_one_page(self.image, colour=False).grey()
        if self.xml is None:
            return scan, Page(width=scan.width, height=scan.height)
        return scan, read_layout(self.xml.read_bytes(), scan)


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
    return [replace(each, split="validation" if each in held else each.split or "train") for each in samples]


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
    images = {path.with_suffix(""): path for path in files if path.suffix.lower() in SUFFIXES}
    layouts = {path.with_suffix(""): path for path in files if path.suffix.lower() == ".xml"}
    samples = []
    for stem, image in images.items():
        if stem.name.lower().endswith(_MASK_ENDINGS):
            continue
        name = stem.name.removesuffix("_source")
        xml_names = (stem, Path(f"{stem}.alto"), stem.parent / "page" / name, stem.parent / "alto" / name)
        mask_names = [
            stem.with_name(name + case(ending)) for ending in _MASK_ENDINGS for case in (str.lower, str.upper)
        ]
        mask_names += [
            stem.parent.parent / masks / name for masks in ("gt", "truth", "masks") if stem.parent.name != masks
        ]
        samples.append(
            Sample(
                image,
                manuscript=str(image.parent),
                group=folder.name,
                xml=next((layouts[each] for each in xml_names if each in layouts), None),
                mask=next((images[each] for each in mask_names if each in images), None),
            )
        )
    masks = {sample.mask for sample in samples}
    return [sample for sample in samples if sample.image not in masks]


def _listed_samples(listing: Path, root: Path) -> list[Sample]:
    text = read_text(listing)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        # A title or a "sep=" line may stand above the header.
        header = next((row for row in rows if "image" in map(str.lower, row)), None)
        if header:
            break
    else:
        raise BadInput(f"{listing}: no column is named 'image'")
    names = [re.sub(r"[\s-]+", "_", name.lower()) for name in header]
    samples = []
    for row in filter(any, rows):
        try:
            samples.append(_listed_sample(dict(zip(names, row, strict=False)), root))
        except ValueError as error:
            raise BadInput(f"{listing}, line {reader.line_num}: {error}") from None
    return samples


def _listed_sample(row: dict[str, str], root: Path) -> Sample:
    def path(column: str) -> Path | None:
        if not row.get(column):
            return None
        found = root / row.get("repository", "") / row[column]
        if not found.is_file():
            raise ValueError(f"{found} does not exist; --root says where the paths start")
        return found

    image, split = path("image"), row.get("split", "").lower()
    if image is None:
        raise ValueError("the image column is empty")
    if split not in ("", *SPLITS):
        raise ValueError(f"the split is {split!r}; expected one of {', '.join(SPLITS)}")
    return Sample(
        image,
        manuscript=row.get("manuscript") or row.get("writer") or str(image),
        group=row.get("group", ""),
        xml=path("xml"),
        mask=path("mask"),
        years=_years(row.get("not_before") or row.get("year", ""), row.get("not_after", "")),
        years_are_sure=row.get("date_source", "").lower() != "unverified",
        layout_complete=row.get("layout_complete", "").lower() not in ("0", "0.0", "false", "no"),
        split=split,
    )


def _years(first: str, last: str) -> tuple[int, int] | None:
    stated = "-".join(filter(None, (first, last)))
    if not stated:
        return None
    match = re.fullmatch(r"(\d{3,4})(?:\.0+)?(?:\s*[-\u2013/]\s*(\d{3,4})(?:\.0+)?)?", stated)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise ValueError(f"cannot read the date {stated!r}; write a year or a range, as in 1342 or 1301-1400")
    return int(match[1]), int(match[2] or match[1])
