"""HTR: the text of each line."""

from oakgall.stage import Stage
from oakgall.v1.htr_pb2 import DESCRIPTOR

STAGE = Stage(
    name="htr",
    service=DESCRIPTOR.services_by_name["HtrService"],
    default_engine="ctc",
    position=40,
    adds=("text",),
    needs=("regions",),
    recipe="oakgall_services.htr.recipe:HtrRecipe",
    evaluation="oakgall_services.htr.evaluation:evaluate",
    calls={
        "RecognizeLines": "oakgall_services.htr.crops:recognize_lines",
        "TraceShapes": "oakgall_services.htr.shapes:trace_shapes",
    },
)
