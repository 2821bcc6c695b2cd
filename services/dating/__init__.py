"""Dating: when the page was written."""

from oakgall.stage import Stage
from oakgall.v1.dating_pb2 import DESCRIPTOR

STAGE = Stage(
    name="dating",
    service=DESCRIPTOR.services_by_name["DatingService"],
    default_engine="hand",
    position=50,
    adds=("dating",),
    needs=("regions",),
    recipe="oakgall_services.dating.recipe:DatingRecipe",
    evaluation="oakgall_services.dating.evaluation:evaluate",
)
