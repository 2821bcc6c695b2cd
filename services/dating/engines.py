"""The dating engine."""

from pathlib import Path

import numpy as np

from oakgall.dates import dating_of, ranked_scripts
from oakgall.engine import NetworkEngine, Options, Task
from oakgall.hands import hand_patches, running_lines
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Page
from oakgall_services.dating.letterforms import PATCHES, Letterforms, Scale
from oakgall_services.dating.timeline import Timeline

_PRINT = "the page seems to be printed or typed, and dates are told from handwriting; the interval was widened"
_UNKNOWN_SCRIPT = "not dated: the writing seems to be in a script that the model does not know"
_FIRST_PRINT, _TRUST_IN_PRINT = 1450, 0.25


class DatingEngine(NetworkEngine[Options]):
    """Reads the date from the shapes of the letters in the bare ink, and gives a calibrated 80% interval."""

    built_in_models = Path(__file__).parent / "models"
    architecture = "oakgall_services.dating.network:build"

    def __init__(self, stage: str, model: str | None) -> None:
        super().__init__(stage, model)
        self.scale = None if "spans" in self.model.config.network else Scale.load(self.model.folder)

    def run(self, task: Task[Options]) -> Part:
        patches, config = hand_patches(task.scan, running_lines(task.page), PATCHES), self.model.config
        if patches is None:
            return Part(Page(warnings=["too little writing to date"] if task.page.regions else []))
        # A few at a time, which keeps the network's working set in the processor's cache.
        output = np.concatenate(list(self.network.map(np.array_split(patches, -(-len(patches) // 4)))))
        scores, is_print, is_foreign = output.mean(axis=0), False, False
        if self.scale:
            forms = Letterforms.seen_in(output, config.network, self.scale.letters)
            scores = self.scale.scores(forms)
            is_print, is_foreign = (forms.marks > config.settings["doubts_above"]).tolist()
        if is_foreign:
            return Part(Page(warnings=[_UNKNOWN_SCRIPT]))
        timeline = Timeline(**config.settings["timeline"])
        chances = timeline.distribution(scores, len(patches))
        if is_print:
            anytime = timeline.shares_within(_FIRST_PRINT, timeline.edges[-1]) + 1e-9
            chances = _TRUST_IN_PRINT * chances + (1 - _TRUST_IN_PRINT) * anytime / anytime.sum()
        dating = dating_of(timeline.first_year, timeline.span_years, chances)
        if names := config.settings.get("scripts"):
            chances = np.exp(
                (scores[timeline.spans :] - scores[timeline.spans :].max()) / config.settings["script_temperature"]
            )
            dating.scripts.extend(ranked_scripts(dict(zip(names, (chances / chances.sum()).tolist(), strict=True))))
        return Part(Page(dating=dating, warnings=[_PRINT] * is_print))
