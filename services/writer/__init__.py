"""Writer identification: a vector that describes the hand."""

from oakgall.stage import Stage
from oakgall.v1.writer_pb2 import DESCRIPTOR

STAGE = Stage(
    name="writer",
    service=DESCRIPTOR.services_by_name["WriterService"],
    default_engine="hand",
    position=60,
    adds=("writer",),
    needs=("regions",),
    recipe="oakgall_services.writer.recipe:WriterRecipe",
    evaluation="oakgall_services.writer.evaluation:evaluate",
)
