"""What a page would look like without its writing."""

import cv2

from oakgall.geometry import Array


def paper_of(pixels: Array, cell: int) -> Array:
    """The paper's shade, or colour, one value for each square of `cell` pixels. Strokes up to 5 cells wide vanish."""
    step = max(1, cell // 4)
    sample = pixels[::step, ::step]
    size = (max(1, pixels.shape[1] // cell), max(1, pixels.shape[0] // cell))
    small = cv2.resize(sample, size, interpolation=cv2.INTER_AREA)
    # Dense writing pulls a median down, so the ink is thinned first; the erosion puts edges back where they were.
    return cv2.erode(cv2.medianBlur(cv2.dilate(small, None), 11), None)  # type: ignore[call-overload,no-any-return]
