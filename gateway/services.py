"""The services, as the gateway and the worker reach them."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from oakgall import registry
from oakgall.chain import Result, run_chain
from oakgall.errors import Busy, MissingPrerequisite, TimedOut, Unavailable
from oakgall.formats.catalogue import Format
from oakgall.model_archives import ModelNotCached
from oakgall.plan import ORIGINAL, StageOptions, Step, makers_of_images, plan
from oakgall.rpc.client import RemoteStage
from oakgall.rpc.images import put_raster
from oakgall.scan import Scan
from oakgall.settings import stage_settings
from oakgall.stage import Part, StageRunner
from oakgall.v1.htr_pb2 import LineShape, TraceShapesRequest
from oakgall.v1.page_pb2 import Page, Provenance
from oakgall.v1.stage_pb2 import Description, EngineChoice

_FIRST_PORT = 50051
# Calls go to the replicas in turn, so the call that repeats one would never reach the replica that missed the model.
_ARCHIVES_AFTER_A_MISS = 8
# The names of collections' models start with this.
OWN_MODEL_PREFIX = "collection-"
# From such a name to the model's digest, and a way to fetch its archive.
FindModel = Callable[[str], tuple[str, Callable[[], bytes]]]


@dataclass(frozen=True)
class _WithOwnModels:
    """Names a collection's model by its digest, and sends the model along to a replica that does not have it yet."""

    remote: RemoteStage
    find: FindModel
    archives_due: Counter[str]

    def run(self, scan: Scan, page: Page, choice: EngineChoice, wants_image: bool) -> Part:
        if not choice.model.startswith(OWN_MODEL_PREFIX):
            return self.remote.run(scan, page, choice, wants_image)
        digest, fetch = self.find(choice.model)
        own = EngineChoice(
            name=choice.name or self.remote.stage.default_engine, options=choice.options, model_digest=digest
        )
        if self.archives_due[digest] <= 0:
            try:
                return self.remote.run(scan, page, own, wants_image)
            except ModelNotCached:
                self.archives_due[digest] = _ARCHIVES_AFTER_A_MISS
        self.archives_due[digest] -= 1
        own.model_archive = fetch()
        return self.remote.run(scan, page, own, wants_image)

    def describe(self) -> Description:
        return self.remote.describe()


class Services:
    def __init__(self, enabled: Sequence[str], is_background: bool = False) -> None:
        """Without an OAKGALL_<STAGE>_ADDRESS, the stages are looked for on consecutive ports of this machine."""
        wanted = {registry.stage(name).name for name in enabled or registry.stages()}
        self.runners = {
            name: RemoteStage(stage, stage_settings(name).address or f"127.0.0.1:{port}", is_background)
            for port, (name, stage) in enumerate(registry.stages().items(), _FIRST_PORT)
            if name in wanted
        }
        self._callers: Mapping[str, StageRunner] = self.runners
        self._archives_due = Counter[str]()

    def with_models(self, find: FindModel) -> "Services":
        """The same services, for a caller who may name the models that `find` knows."""
        own = copy.copy(self)
        own._callers = {
            name: _WithOwnModels(each, find, self._archives_due) if name == "htr" else each
            for name, each in self.runners.items()
        }
        return own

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
        return run_chain(steps, self._callers, scan, name, layout)

    def check_options(self, options: StageOptions, left_out: Sequence[Step] = ()) -> None:
        """Let each service that is up refuse a wrong engine, model or option now, on a blank page."""
        page, blank = Page(), Scan(np.full((8, 8), 255, np.uint8))
        page.provenance.extend(Provenance(stage=name) for name in registry.stages())
        asked = self.runners.keys() - {each.stage.name for each in left_out}
        for step in plan((), options):
            if step.choice.ByteSize() and step.stage.name in asked:
                with suppress(Unavailable, Busy, TimedOut):
                    self._callers[step.stage.name].run(blank, page, step.choice, wants_image=False)

    def images_for(self, form: Format, options: StageOptions) -> Callable[[Scan], dict[str, Scan]]:
        """Images are not stored but made again, so that nobody need know in advance which formats will be asked for."""
        makers = [makers_of_images()[form.image].name] if form.image and form.image != ORIGINAL else []
        steps = self.plan(makers, options, [form.image]) if form.image and makers else []
        return lambda scan: self.run(steps, scan).images

    def has_option(self, stage: str, engine: str, option: str) -> bool:
        """`engine` may be empty, for the service's default."""
        offered = self._remote(stage).describe()
        engines = (each for each in offered.engines if each.name == (engine or offered.default_engine))
        return any(known.name == option for each in engines for known in each.options)

    def trace_shapes(self, scan: Scan, page: Page) -> list[LineShape]:
        request = TraceShapesRequest(page=page)
        put_raster(scan.grey(), request.image)
        return list(self._remote("htr").call("TraceShapes", request).lines)

    def _remote(self, stage: str) -> RemoteStage:
        if stage not in self.runners:
            raise MissingPrerequisite(f"the {stage} service is switched off on this server")
        return self.runners[stage]

    def not_serving(self, names: Iterable[str] | None = None) -> list[str]:
        asked = list(self.runners if names is None else names)
        with ThreadPoolExecutor(len(asked) or 1) as pool:
            answers = pool.map(lambda name: self.runners[name].is_serving(), asked)
            return [name for name, is_serving in zip(asked, answers, strict=True) if not is_serving]
