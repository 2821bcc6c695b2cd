"""Training crops of pages, at any angle and over a range of sizes, with the maps that they should give."""

from dataclasses import dataclass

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


def crop_of(page: TrainingPage, random: np.random.Generator) -> Batch:
    height, width = page.grey.shape
    # Half of the crops centre on a line's end, chosen by line, so that page numbers and short notes are seen often.
    if random.random() < 0.5:
        line = random.choice(len(page.baselines), p=page.interest / page.interest.sum())
        centre = page.baselines[line, -random.integers(2)] + random.normal(0, 70, 2)
    elif len(page.areas) and random.random() < 0.7:
        centre = random.choice(random.choice(page.areas)) + random.normal(0, 50, 2)
    else:
        centre = random.uniform(0.08, 0.92, 2) * (width, height)
    # Upside down is the hardest to tell from upright, so it is shown as often as both ways of lying sideways.
    angle = random.normal(0, 2.5) + random.choice([0, 180, 90, 270, random.uniform(-60, 60)], p=_TURN_CHANCES)
    zoom = maps.LINE_SIZE / STORED_SIZE * np.exp(random.normal(0, 0.2 if random.random() < 0.8 else 0.5))
    affine = cv2.getRotationMatrix2D(centre.tolist(), angle, zoom)
    affine[0] *= np.exp(random.normal(0, 0.1))
    affine[:, 2] = _CROP / 2 - affine[:, :2] @ centre
    darkest, paper = np.percentile(page.grey[::8, ::8], (1, 70))
    surround = float(paper if random.random() < 0.6 else random.uniform(0, 255))
    grey = cv2.warpAffine(page.grey, affine, (_CROP, _CROP), borderValue=(surround,))
    image = _vary((paper - grey.astype(np.float32)) / (max(paper - darkest, 60) / 2), random)
    return image[None].astype(np.float32), *_targets(page, affine, zoom)


def _vary(image: Array, random: np.random.Generator) -> Array:
    image = image.astype(np.float32)
    if random.random() < 0.2:
        verso = cv2.GaussianBlur(np.roll(image[:, ::-1], random.integers(40), axis=0), (0, 0), random.uniform(0.6, 1.5))
        image += random.uniform(0.1, 0.35) * np.maximum(verso, 0)
    if random.random() < 0.15:
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.4, 1.0))
    fade, shadow = (cv2.resize(random.normal(0, 1, (4, 4)).astype(np.float32), image.shape) for _ in range(2))
    image = image * np.exp(0.2 * fade + random.normal(0, 0.25)) + 0.1 * shadow + random.normal(0, 0.15)
    if random.random() < 0.25:
        # Where there is little ink, grain is all the contrast that there is, and gets stretched.
        grain = cv2.GaussianBlur(
            random.standard_normal(image.shape, dtype=np.float32), (0, 0), random.uniform(0.1, 0.9)
        )
        image += random.uniform(0.02, 0.3 if image.std() > 0.3 else 0.7) * grain / grain.std()
    return image


def _targets(page: TrainingPage, affine: Array, zoom: float) -> Batch:
    side = _CROP // maps.STRIDE
    baselines = (geometry.transform(page.baselines, affine) + 0.5) / maps.STRIDE - 0.5
    visible = np.flatnonzero((baselines.max(axis=1) > -8).all(axis=1) & (baselines.min(axis=1) < side + 8).all(axis=1))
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

    for index in visible:
        baseline, forward = baselines[index], geometry.direction_of(baselines[index])
        draw(strokes, baseline, 255, 1, cv2.LINE_AA)
        draw(owners, baseline, int(index), 3)
        if geometry.length_of(baseline) < 2 * maps.LINE_SIZE:
            # The score counts lines, not pixels, so a short line matters as much as a long one.
            draw(weights, baseline, 2.5, 5)
        across = 2 * geometry.upward(forward)
        for end in (baseline[0] - 1.5 * forward, baseline[-1] + 1.5 * forward):
            draw(gaps, np.array([end - across, end + across]), 255, 1, cv2.LINE_AA)
        properties[index] = (*np.log(np.maximum(page.extents[index] * zoom, 1.5) / (maps.LINE_SIZE / 2)), *forward)
    marks = np.stack(
        [np.minimum(cv2.GaussianBlur(each.astype(np.float32), (0, 0), 0.9) / 130, 1) for each in (strokes, gaps)]
    )
    areas = np.zeros((len(maps.AREAS), side, side), np.float32)
    for outline, kind in zip(geometry.transform(page.areas, affine) / maps.STRIDE, page.area_types, strict=True):
        cv2.fillPoly(areas[kind], [outline.astype(np.int32)], (1,))
    types = np.append(page.types, UNKNOWN_TYPE)[owners]
    return marks, owners < len(baselines), properties[owners], types, weights, areas
