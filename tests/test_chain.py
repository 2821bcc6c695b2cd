"""What the chain and the wire give a stage."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from oakgall.chain import run_chain
from oakgall.plan import plan
from oakgall.rpc.images import put_raster, to_scan
from oakgall.scan import Scan
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Page
from oakgall.v1.stage_pb2 import Image


@pytest.mark.parametrize(("only_for_its_image", "shape"), [(True, (8, 9)), (False, (8, 9, 3))])
def test_a_stage_whose_image_is_not_kept_loses_its_colours_only_if_it_allows_that(only_for_its_image, shape):
    (step,), seen = plan(["enhancement"]), []
    step = replace(step, stage=replace(step.stage, colours_only_its_image=only_for_its_image))
    runner = SimpleNamespace(run=lambda scan, *_: seen.append(scan.pixels.shape) or Part(Page()))
    run_chain([step], {"enhancement": runner}, Scan(np.zeros((8, 9, 3), np.uint8)))
    assert seen == [shape]


def test_a_rasters_polarity_is_worked_out_unless_it_is_stated(letter):
    put_raster(Scan(255 - letter.pixels), image := Image())
    assert to_scan(image).is_negative()
    image.raster.negative = False
    assert not to_scan(image).is_negative()
