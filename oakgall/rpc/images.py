"""The contract's Image message, to and from pixels."""

import numpy as np

from oakgall.errors import BadInput
from oakgall.intake import limits, read_one_page
from oakgall.scan import Scan
from oakgall.v1.stage_pb2 import Image


def to_scan(image: Image) -> Scan:
    if image.WhichOneof("content") is None:
        raise BadInput("the request has no image: set image.encoded or image.raster")
    if not image.HasField("raster"):
        return read_one_page(image.encoded)
    raster = image.raster
    limits.check_pixels(raster.width, raster.height)
    pixels = np.frombuffer(raster.pixels, np.uint8)
    if min(raster.width, raster.height) < 1 or raster.channels not in (1, 3):
        raise BadInput("a raster needs a width, a height, and 1 or 3 channels")
    if pixels.size != raster.width * raster.height * raster.channels:
        raise BadInput(
            f"a raster of {raster.width} x {raster.height} x {raster.channels} cannot have {pixels.size} bytes"
        )
    shape = (raster.height, raster.width) + ((3,) if raster.channels == 3 else ())
    return Scan(pixels.reshape(shape), negative=raster.negative if raster.HasField("negative") else None)


def put_raster(scan: Scan, image: Image) -> None:
    """Fills the message in place, as building and then copying one would hold the pixels once more."""
    raster = image.raster
    raster.width, raster.height, raster.channels = scan.width, scan.height, 3 if scan.pixels.ndim == 3 else 1
    raster.pixels = scan.pixels.tobytes()
