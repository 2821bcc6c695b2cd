"""A leaf's image. It is the collection's own copy, so that the job which brought it can be deleted."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import cv2
import numpy as np

from oakgall.formats.images import write_jpeg, write_png
from oakgall.geometry import Array
from oakgall.intake import SUFFIXES, read_one_page
from oakgall.scan import Scan
from oakgall_gateway.collections.store import Leaf, blobs_of
from oakgall_gateway.state.blobs import Blobs

# A larger scan also gets a view of this size, so that a grid of snippets does not decode it again and again.
_VIEW_PIXELS = 9_000_000
_SNIPPET_HEIGHT, _MOST_SNIPPET_WIDTH = 96, 2400
_MOST_CUT = np.array([8000, 400])
# In line heights.
_MARGIN = np.array([0.35, 0.15])


def _shrinking(width: int, height: int) -> float:
    return float(min(1, (_VIEW_PIXELS / (width * height)) ** 0.5, 60_000 / max(width, height)))


def store(blobs: Blobs, collection_id: str, page_id: str, scan: Scan, name: str, file: bytes | None) -> str:
    """`file` is the upload, if it holds only this page. Returns the suffix of what was stored."""
    suffix = ".jpg" if file and file.startswith(b"\xff\xd8") else PurePosixPath(name).suffix.lower()
    if not file or suffix not in SUFFIXES:
        file, suffix = write_png(scan), ".png"
    blobs.put(f"{blobs_of(collection_id, page_id)}/image", file)
    if (factor := _shrinking(scan.width, scan.height)) < 1:
        size = (max(1, round(scan.width * factor)), max(1, round(scan.height * factor)))
        view = Scan(cv2.resize(scan.pixels, size, interpolation=cv2.INTER_AREA))
        blobs.put(f"{blobs_of(collection_id, page_id)}/view", write_jpeg(view))
    return suffix


def file_of(blobs: Blobs, leaf: Leaf) -> bytes:
    return blobs.read(f"{blobs_of(leaf.collection_id, leaf.id)}/image")


def scan_of(blobs: Blobs, leaf: Leaf) -> Scan:
    return read_one_page(file_of(blobs, leaf))


def view_of(blobs: Blobs, leaf: Leaf) -> Scan:
    if _shrinking(leaf.origin.width, leaf.origin.height) == 1:
        return scan_of(blobs, leaf)
    return read_one_page(blobs.read(f"{blobs_of(leaf.collection_id, leaf.id)}/view"))


def snippet_of(blobs: Blobs, leaf: Leaf, outlines: Sequence[Array]) -> bytes:
    """What the outlines hold, turned upright and set side by side."""
    view, pieces = view_of(blobs, leaf), []
    for outline in outlines:
        top_left, top_right, _, bottom_left = outline * view.width / leaf.origin.width
        sides = np.array([top_right - top_left, bottom_left - top_left])
        lengths = np.maximum(np.hypot(*sides.T), 1)
        axes, margins = sides / lengths[:, None], _MARGIN * lengths[1]
        # A supplied outline may be of any size.
        step = max(1, *((lengths + 2 * margins) / _MOST_CUT))
        size = np.ceil((lengths + 2 * margins) / step).astype(int)
        to_view = np.column_stack([*(axes * step), top_left - margins @ axes])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        piece = cv2.warpAffine(view.pixels, to_view, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        width = int(np.clip(size[0] * _SNIPPET_HEIGHT // size[1], 1, _MOST_SNIPPET_WIDTH))
        smoothing = cv2.INTER_AREA if size[1] > _SNIPPET_HEIGHT else cv2.INTER_CUBIC
        pieces.append(cv2.resize(piece, (width, _SNIPPET_HEIGHT), interpolation=smoothing))
    return write_jpeg(Scan(np.hstack(pieces)))
