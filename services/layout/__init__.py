"""Layout: lines, regions and reading order."""

from oakgall.stage import Stage
from oakgall.v1.layout_pb2 import DESCRIPTOR

STAGE = Stage(
    name="layout",
    service=DESCRIPTOR.services_by_name["LayoutService"],
    default_engine="baselines",
    position=30,
    adds=("regions",),
    recipe="oakgall_services.layout.recipe:LayoutRecipe",
    evaluation="oakgall_services.layout.evaluation:evaluate",
)
