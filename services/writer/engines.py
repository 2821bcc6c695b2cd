"""The writer engine."""

from pathlib import Path

import safetensors.numpy

from oakgall.engine import NetworkEngine, Options, Task
from oakgall.hands import hand_patches
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Page, Writer
from oakgall_services.writer.embedding import PROJECTION, Projection, profile_of

_PATCHES = 24


class WriterEngine(NetworkEngine[Options]):
    """A network counts the shapes of strokes in the bare ink. Pages in one hand get vectors that point alike."""

    built_in_models = Path(__file__).parent / "models"
    architecture = "oakgall_services.writer.network:WriterNetwork"

    def __init__(self, stage: str, model: str | None) -> None:
        super().__init__(stage, model)
        self.projection = Projection(**safetensors.numpy.load_file(self.model.folder / PROJECTION))

    def run(self, task: Task[Options]) -> Part:
        patches = hand_patches(task.scan, task.page, _PATCHES)
        if patches is None:
            return Part(Page(warnings=["too little writing to describe the hand"] if task.page.regions else []))
        embedding = self.projection.embed(profile_of(self.network(patches)))
        return Part(
            Page(
                writer=Writer(
                    embedding=embedding.astype(float).round(5).tolist(),
                    model=self.model_version,
                    slope=12,
                    midpoint=0.4,
                )
            )
        )
