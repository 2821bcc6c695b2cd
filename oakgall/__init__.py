"""Oakgall reads historical documents: what is written, when, and by whom."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oakgall.library import Reader, analyze

__version__ = "0.1.0"
__all__ = ["Reader", "__version__", "analyze"]


def __getattr__(name: str) -> object:
    # On first use, so that a gRPC client or `oakgall --help` does not load OpenCV.
    if name in __all__:
        return getattr(importlib.import_module("oakgall.library"), name)
    raise AttributeError(f"module 'oakgall' has no attribute {name!r}")
