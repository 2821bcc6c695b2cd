"""Ink on worn paper."""

import cv2
import numpy as np

from oakgall.geometry import Array


def on_paper(ink: Array, wear: float, random: np.random.Generator) -> Array:
    """`ink` and `wear` run from 0 to 1."""

    def clouds(pixels: int) -> Array:
        cells = random.random([2 + side // pixels for side in ink.shape], dtype=np.float32)
        return cv2.resize(cells, ink.shape[::-1], interpolation=cv2.INTER_CUBIC)

    # A blur and a soft threshold at a wandering level: strokes swell, thin and break as they do under a pen or ribbon.
    level = 0.3 + wear * (0.25 * clouds(5) + 0.2 * clouds(45) - 0.25)
    spread: Array = cv2.GaussianBlur(ink, (0, 0), 0.5 + 0.5 * wear)
    # Hairline fonts would wear away altogether.
    spread *= 0.8 / min(0.8, np.median(np.append(spread[::2, ::2][ink[::2, ::2] > 0.3], 0.8)) + 0.15)
    ink = np.clip((spread - level) * 2.2 + 0.4, 0, 1) * (ink > 0.01)
    verso = cv2.GaussianBlur(np.roll(ink[:, ::-1], int(random.integers(60)), axis=0), (0, 0), 2)
    darkness = (
        cv2.GaussianBlur(ink, (0, 0), 0.6) * (0.95 - 0.5 * wear * clouds(200)) + 0.2 * wear * random.random() * verso
    )
    light = (1 - 0.2 * wear * clouds(400)) * (1 + 0.03 * wear * random.standard_normal(ink.shape, dtype=np.float32))
    darkness = np.clip(darkness * 255, 0, 255).astype(np.uint8)
    paper, pigment = np.array([236, 224, 198], np.float32), np.array([52, 36, 26], np.float32)
    shades = np.linspace(paper, pigment, 256).T
    return cv2.merge([cv2.multiply(cv2.LUT(darkness, shade), light, dtype=cv2.CV_8U) for shade in shades])
