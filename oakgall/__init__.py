"""Oakgall reads historical documents: what is written, when, and by whom."""

import importlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oakgall.library import Reader, analyze

__version__ = "0.1.0"
__all__ = ["Reader", "__version__", "analyze"]

# As it loads, ONNX Runtime would store an identifier of the machine and report to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    # On first use, so that a gRPC client or `oakgall --help` does not load OpenCV.
    if name in __all__:
        return getattr(importlib.import_module("oakgall.library"), name)
    raise AttributeError(f"module 'oakgall' has no attribute {name!r}")
