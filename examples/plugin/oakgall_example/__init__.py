"""An example plugin. `pip install` this folder, and `oakgall engines` lists it."""

import numpy as np
from pydantic import Field

from oakgall.engine import Engine, Options, Task
from oakgall.scan import Scan
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Binarization, Page


class FixedOptions(Options):
    level: int = Field(default=128, ge=0, le=255)
    """Pixels darker than this are ink."""


class FixedThreshold(Engine[FixedOptions]):
    """Calls everything below one grey level ink."""

    options = FixedOptions

    def run(self, task: Task[FixedOptions]) -> Part:
        ink = task.scan.positive() < task.options.level
        page = Page(binarization=Binarization(ink_share=float(ink.mean())))
        return Part(page, Scan(np.where(ink, 0, 255).astype(np.uint8)))
