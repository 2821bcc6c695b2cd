"""Binarization: ink or not, for every pixel."""

from oakgall.stage import Stage
from oakgall.v1.binarization_pb2 import DESCRIPTOR

STAGE = Stage(
    name="binarization",
    service=DESCRIPTOR.services_by_name["BinarizationService"],
    default_engine="unet",
    position=20,
    adds=("binarization",),
    makes_image="binarized",
    recipe="oakgall_services.binarization.recipe:BinarizationRecipe",
    evaluation="oakgall_services.binarization.evaluation:evaluate",
)
