"""Enhancement: a straight, evenly lit page, and on request a restored one."""

from oakgall.stage import Stage
from oakgall.v1.enhancement_pb2 import DESCRIPTOR

STAGE = Stage(
    name="enhancement",
    service=DESCRIPTOR.services_by_name["EnhancementService"],
    default_engine="learned",
    position=10,
    adds=("enhancement",),
    makes_image="enhanced",
    reads_colour=True,
    colours_only_its_image=True,
    recipe="oakgall_services.enhancement.recipe:RestorationRecipe",
)
