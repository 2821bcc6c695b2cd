"""The services, as the gateway and the worker reach them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from oakgall import registry
from oakgall.chain import Result, run_chain
from oakgall.errors import Busy, MissingPrerequisite, TimedOut, Unavailable
from oakgall.plan import StageOptions, Step, plan
from oakgall.rpc.client import RemoteStage
from oakgall.scan import Scan
from oakgall.settings import stage_settings
from oakgall.v1.page_pb2 import Page, Provenance

_FIRST_PORT = 50051


class Services:
    def __init__(self, enabled: Sequence[str], is_background: bool = False) -> None:
        """Without an OAKGALL_<STAGE>_ADDRESS, the stages are looked for on consecutive ports of this machine."""
        wanted = {registry.stage(name).name for name in enabled or registry.stages()}
        self.runners = {
            name: RemoteStage(stage, stage_settings(name).address or f"127.0.0.1:{port}", is_background)
            for port, (name, stage) in enumerate(registry.stages().items(), _FIRST_PORT)
            if name in wanted
        }

    def plan(
        self, stages: Sequence[str], options: StageOptions, images: Iterable[str] = (), has_layout: bool = False
    ) -> list[Step]:
        steps = plan(stages or list(self.runners), options, images, has_layout)
        for step in steps:
            if step.stage.name not in self.runners:
                hint = "; supply a layout" if "regions" in step.stage.adds else ""
                raise MissingPrerequisite(f"the {step.stage.name} service is switched off on this server{hint}")
        return steps

    def run(self, steps: Sequence[Step], scan: Scan, name: str = "", layout: Page | None = None) -> Result:
        return run_chain(steps, self.runners, scan, name, layout)

    def check_options(self, options: StageOptions, left_out: Sequence[Step] = ()) -> None:
        """Let each service that is up refuse a wrong engine, model or option now, on a blank page."""
        page, blank = Page(), Scan(np.full((8, 8), 255, np.uint8))
        page.provenance.extend(Provenance(stage=name) for name in registry.stages())
        asked = self.runners.keys() - {each.stage.name for each in left_out}
        for step in plan((), options):
            if step.choice.ByteSize() and step.stage.name in asked:
                with suppress(Unavailable, Busy, TimedOut):
                    self.runners[step.stage.name].run(blank, page, step.choice, wants_image=False)

    def not_serving(self, names: Iterable[str] | None = None) -> list[str]:
        asked = list(self.runners if names is None else names)
        with ThreadPoolExecutor(len(asked) or 1) as pool:
            answers = pool.map(lambda name: self.runners[name].is_serving(), asked)
            return [name for name, is_serving in zip(asked, answers, strict=True) if not is_serving]
