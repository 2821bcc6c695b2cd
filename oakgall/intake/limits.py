"""The stated limits on input, checked before anything is decoded."""

from oakgall.errors import TooLarge
from oakgall.settings import settings


def max_bytes() -> int:
    return int(settings().max_megabytes * 1e6)


def check_bytes(count: int) -> None:
    if count > max_bytes():
        raise TooLarge(f"the file is over the limit of {settings().max_megabytes:g} MB (OAKGALL_MAX_MEGABYTES)")


def check_pixels(width: int, height: int) -> None:
    limit = settings().max_megapixels
    if width * height > limit * 1e6:
        raise TooLarge(
            f"the image has {width} x {height} pixels, over the limit of {limit:g} megapixels (OAKGALL_MAX_MEGAPIXELS)"
        )


def check_pages(count: int) -> None:
    if count > settings().max_pages:
        raise TooLarge(f"the file is over the limit of {settings().max_pages} pages (OAKGALL_MAX_PAGES)")
