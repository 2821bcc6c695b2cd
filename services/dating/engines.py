"""The dating engine."""

from pathlib import Path

from oakgall.engine import NetworkEngine, Options, Task
from oakgall.hands import hand_patches
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Page
from oakgall_services.dating.timeline import Timeline

_PATCHES = 24


class DatingEngine(NetworkEngine[Options]):
    """A network reads the date from the shapes of the bare ink, and gives a calibrated 80% interval."""

    built_in_models = Path(__file__).parent / "models"
    architecture = "oakgall_services.dating.network:DatingNetwork"

    def run(self, task: Task[Options]) -> Part:
        patches = hand_patches(task.scan, task.page, _PATCHES)
        if patches is None:
            return Part(Page(warnings=["too little writing to date"] if task.page.regions else []))
        timeline = Timeline(**self.model.config.settings["timeline"])
        return Part(Page(dating=timeline.dating(timeline.distribution(self.network(patches)))))
