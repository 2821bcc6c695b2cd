"""Training crops of pages, at any angle and over a range of sizes, with the maps that they should give."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from oakgall import geometry
from oakgall.geometry import Array
from oakgall.training.corpus import Sample
from oakgall.training.recipe import Batch
from oakgall_services.layout import maps

# Pages are kept somewhat larger than the network's usual size, so that enlarging them loses little.
STORED_SIZE = 1.2 * maps.LINE_SIZE
UNKNOWN_TYPE = -1
_CROP = 320
_SUBPIXEL_BITS = 4
_TURN_CHANCES = (0.7, 0.13, 0.06, 0.06, 0.05)
_BILEVEL_SHARE = 0.15
_NOTE_SHARE, _NOTE_SIDE, _NOTE_TURNS = 0.5, 224, (0.5, 0.2, 0.12, 0.18)


@dataclass(frozen=True)
class TrainingPage:
    sample: Sample
    grey: Array
    baselines: Array
    extents: Array
    # For each line, an index into the model's types, and how often to centre a crop on it.
    types: Array
    interest: Array
    # Outlines, and for each an index into maps.AREAS.
    areas: Array
    area_types: Array

    def any_line(self, random: np.random.Generator) -> int:
        return int(random.choice(len(self.baselines), p=self.interest / self.interest.sum()))


@dataclass(frozen=True)
class _View:
    """Ink, and the lines in its own pixels."""

    image: Array
    baselines: Array
    extents: Array
    types: Array


def crop_of(page: TrainingPage, other: TrainingPage, random: np.random.Generator) -> Batch:
    """Writing from the other page may be put in the crop's margins."""
    height, width = page.grey.shape
    # Half of the crops centre on a line's end, chosen by line, so that page numbers and short notes are seen often.
    if random.random() < 0.5:
        centre = page.baselines[page.any_line(random), -random.integers(2)] + random.normal(0, 70, 2)
    elif len(page.areas) and random.random() < 0.7:
        centre = random.choice(random.choice(page.areas)) + random.normal(0, 50, 2)
    else:
        centre = random.uniform(0.08, 0.92, 2) * (width, height)
    # Upside down is the hardest to tell from upright, so it is shown as often as both ways of lying sideways.
    angle = random.normal(0, 2.5) + random.choice([0, 180, 90, 270, random.uniform(-60, 60)], p=_TURN_CHANCES)
    zoom = np.exp(random.normal(0, 0.2 if random.random() < 0.8 else 0.5))
    inset = np.minimum(0.36 * _CROP / zoom * STORED_SIZE / maps.LINE_SIZE, (width / 2, height / 2))
    affine = _affine(np.clip(centre, inset, (width, height) - inset), angle, zoom, _CROP, random)
    view = _view(page, affine, _CROP, None if random.random() < 0.6 else random.uniform(0, 255))
    if random.random() < _NOTE_SHARE:
        view = _with_note(view, _note(other, angle, random), random)
    areas = np.zeros((len(maps.AREAS), _CROP // maps.STRIDE, _CROP // maps.STRIDE), np.float32)
    for outline, kind in zip(geometry.transform(page.areas, affine) / maps.STRIDE, page.area_types, strict=True):
        cv2.fillPoly(areas[kind], [outline.astype(np.int32)], (1,))
    # Many corpora outline no stamp or picture at all, so a page without one says little.
    area_weight = np.full((1, 1, 1), 1 if len(page.areas) else 0.25, np.float32)
    return _vary(view, angle, random)[None], *_targets(view), areas, area_weight


def _affine(centre: Array, angle: float, zoom: float, side: int, random: np.random.Generator) -> Array:
    affine: Array = cv2.getRotationMatrix2D(centre.tolist(), angle, zoom * maps.LINE_SIZE / STORED_SIZE)
    affine[0] *= np.exp(random.normal(0, 0.1))
    affine[:, 2] = side / 2 - affine[:, :2] @ centre
    return affine


def _view(page: TrainingPage, affine: Array, side: int, surround: float | None = None) -> _View:
    darkest, paper = maps.shades_of(page.grey, 16)
    grey = cv2.warpAffine(page.grey, affine, (side, side), borderValue=(paper if surround is None else surround,))
    baselines = geometry.transform(page.baselines, affine)
    is_seen = (baselines.max(axis=1) > -16).all(axis=1) & (baselines.min(axis=1) < side + 16).all(axis=1)
    return _View(
        maps.to_input(grey, darkest, paper),
        baselines[is_seen],
        page.extents[is_seen] * np.hypot(*affine[1, :2]),
        page.types[is_seen],
    )


def _note(page: TrainingPage, angle: float, random: np.random.Generator) -> _View:
    """A page number, or the starts of a few lines, at a size and an angle of their own."""
    first = page.any_line(random)
    is_figure = page.types[first] in maps.FIGURE_TYPES
    own = slice(first, first + (1 if is_figure else int(random.integers(1, 5))))
    longest = random.uniform(2, 8) * STORED_SIZE
    starts = np.array([geometry.resample(line, len(line), longest) for line in page.baselines[own]])
    kind = page.types[first] if page.types[first] == maps.TYPES.index("numbering") else UNKNOWN_TYPE
    kinds = np.full(len(starts), kind if is_figure else maps.TYPES.index("margin"))
    turn = random.choice([0, 90, 270, random.uniform(-50, 50)], p=(0.9, 0, 0, 0.1) if is_figure else _NOTE_TURNS)
    affine = _affine(starts[0].mean(axis=0), angle + turn, np.exp(random.normal(-0.2, 0.25)), _NOTE_SIDE, random)
    note = _view(replace(page, baselines=starts, extents=page.extents[own], types=kinds), affine, _NOTE_SIDE)
    is_whole = ((note.baselines > 12) & (note.baselines < _NOTE_SIDE - 12)).all(axis=(1, 2))
    return _View(note.image, note.baselines[is_whole], note.extents[is_whole], note.types[is_whole])


def _with_note(view: _View, note: _View, random: np.random.Generator) -> _View:
    """Transcribers often skip such notes, which would teach the network to skip them too."""
    if not len(note.baselines):
        return view
    mask, spare = np.zeros(note.image.shape, np.uint8), _NOTE_SIDE // 2
    for baseline, extent in zip(note.baselines, note.extents, strict=True):
        cv2.fillPoly(mask, [geometry.band(baseline, *(extent + 2)).astype(np.int32)], (1,))
    taken = (cv2.blur(view.image, (9, 9)) > 0.6).view(np.uint8)
    cv2.polylines(taken, list(view.baselines[:, ::3].astype(np.int32)), False, (1,), int(1.5 * maps.LINE_SIZE))
    taken = np.pad(taken, spare)
    for x, y in random.integers(20, _CROP - 20, (12, 2)):
        window = np.s_[y : y + _NOTE_SIDE, x : x + _NOTE_SIDE]
        if not (taken[window] & mask).any():
            ink = np.maximum(note.image - np.median(note.image[mask > 0]) - 0.05, 0)
            image = np.pad(view.image, spare)
            image[window] += ink * cv2.blur(mask.astype(np.float32), (3, 3)) * random.uniform(0.55, 1.2)
            return _View(
                image[spare:-spare, spare:-spare],
                np.concatenate([view.baselines, note.baselines + np.array([x, y]) - spare]),
                np.concatenate([view.extents, note.extents]),
                np.concatenate([view.types, note.types]),
            )
    return view


def _vary(view: _View, angle: float, random: np.random.Generator) -> Array:
    image = view.image
    if random.random() < _BILEVEL_SHARE:
        # Black-and-white scans have white paper, strokes of one shade, and no hairlines.
        image = np.clip((image - random.uniform(0.3, 0.8)) * random.uniform(1.5, 4), 0, 2)
    if random.random() < 0.12:
        # Ruled paper, which must give no lines where nothing is written on it.
        y, x = np.ogrid[:_CROP, :_CROP]
        depth = (y * np.cos(np.radians(angle)) + x * np.sin(np.radians(angle))) % random.uniform(16, 45)
        image += np.maximum(1 - np.abs(depth - 2) / random.uniform(0.7, 1.5), 0) * random.uniform(0.1, 0.7)
    if random.random() < 0.2:
        verso = cv2.GaussianBlur(np.roll(image[:, ::-1], random.integers(40), axis=0), (0, 0), random.uniform(0.6, 1.5))
        image += random.uniform(0.1, 0.35) * np.maximum(verso, 0)
    if random.random() < 0.15:
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.4, 1.0))
    fade, shadow = (cv2.resize(random.normal(0, 1, (4, 4)).astype(np.float32), image.shape) for _ in range(2))
    image = image * np.exp(0.2 * fade + random.normal(0, 0.25)) + 0.1 * shadow + random.normal(0, 0.15)
    if random.random() < 0.25:
        # Where there is little ink, grain is all the contrast that there is, and gets stretched. Faint writing that it
        # drowned would teach the network to find lines where none can be seen.
        most = 0.15 * min(2.0, np.percentile(image[::4, ::4], 99)) if len(view.baselines) else 0.7
        grain = cv2.GaussianBlur(
            random.standard_normal(image.shape, dtype=np.float32), (0, 0), random.uniform(0.1, 0.9)
        )
        image += most * random.uniform(0.05, 1) * grain / grain.std()
    return np.asarray(image, np.float32)


def _targets(view: _View) -> Batch:
    side = _CROP // maps.STRIDE
    baselines = (view.baselines + 0.5) / maps.STRIDE - 0.5
    strokes, gaps, weights = (
        np.zeros((side, side), np.uint8),
        np.zeros((side, side), np.uint8),
        np.ones((side, side), np.float32),
    )
    owners = np.full((side, side), len(baselines), np.int32)
    properties = np.zeros((len(baselines) + 1, 4), np.float32)

    def draw(canvas: Array, points: Array, value: float, thickness: int, line_type: int = cv2.LINE_8) -> None:
        fixed = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(canvas, [fixed], False, (value,), thickness, line_type, _SUBPIXEL_BITS)

    for index, baseline in enumerate(baselines):
        forward = geometry.direction_of(baseline)
        draw(strokes, baseline, 255, 1, cv2.LINE_AA)
        draw(owners, baseline, index, 3)
        if geometry.length_of(baseline) < 2 * maps.LINE_SIZE:
            # The score counts lines, not pixels, so a short line matters as much as a long one.
            draw(weights, baseline, 2.5, 5)
        across = 2 * geometry.upward(forward)
        for end in (baseline[0] - 1.5 * forward, baseline[-1] + 1.5 * forward):
            draw(gaps, np.array([end - across, end + across]), 255, 1, cv2.LINE_AA)
        properties[index] = (*np.log(np.maximum(view.extents[index], 1.5) / (maps.LINE_SIZE / 2)), *forward)
    marks = np.stack(
        [np.minimum(cv2.GaussianBlur(each.astype(np.float32), (0, 0), 0.9) / 130, 1) for each in (strokes, gaps)]
    )
    return marks, owners < len(baselines), properties[owners], np.append(view.types, UNKNOWN_TYPE)[owners], weights
