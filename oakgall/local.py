"""A stage that runs in this process. The library calls it directly, and each gRPC service wraps one."""

import json
import logging
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from oakgall import __version__, registry
from oakgall.engine import Engine, NetworkEngine, Options, Task
from oakgall.errors import BadInput, MissingPrerequisite, OakgallError
from oakgall.model_archives import unpack
from oakgall.scan import Scan
from oakgall.settings import settings, stage_settings
from oakgall.stage import Part, Stage
from oakgall.v1.page_pb2 import Page, Provenance
from oakgall.v1.stage_pb2 import Description, EngineChoice, Limits

_MOST_ENGINES_LOADED = 4
# An engine's name, where its model is, and the digest of a model that a caller sent.
_EngineKey = tuple[str, str | None, str]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call:
    """An engine with checked options, and the record of its use."""

    engine: Engine[Any]
    options: Options
    provenance: Provenance


class LocalStage:
    def __init__(self, stage: Stage, engine: str | None = None, model: str | None = None) -> None:
        """`engine` and `model` replace the defaults. They come from the operator, so the model may be a path."""
        self.stage = stage
        configured = stage_settings(stage.name)
        self.default_engine = engine or configured.engine or stage.default_engine
        is_configured_engine = self.default_engine == (configured.engine or stage.default_engine)
        self._default_model = model or (configured.model if is_configured_engine else None)
        self._loaded: OrderedDict[_EngineKey, Engine[Any]] = OrderedDict()
        self._lock = threading.Lock()

    def run(self, scan: Scan, page: Page, choice: EngineChoice, wants_image: bool) -> Part:
        for field in self.stage.needs:
            provider = registry.provider_of(field)
            if not provider.is_done(page):
                raise MissingPrerequisite(
                    f"{self.stage.name} needs the page's {field} with their lines: "
                    f"run the {provider.name} stage first, or supply them"
                )
        if page.width and (page.width, page.height) != (scan.width, scan.height):
            raise BadInput(f"the page is {page.width} x {page.height}, but the image is {scan.width} x {scan.height}")
        with self.call(choice) as call:
            part = call.engine.run(Task(scan, page, call.options, wants_image))
        part.page.width, part.page.height = scan.width, scan.height
        part.page.provenance.append(call.provenance)
        return part if wants_image else Part(part.page)

    @contextmanager
    def call(self, choice: EngineChoice) -> Iterator[Call]:
        """Load the chosen engine and time its use. If it crashes, the error names it."""
        name = choice.name or self.default_engine
        options = self._options(name, choice)
        try:
            if choice.model_digest or choice.model_archive:
                engine = self._callers_engine(name, choice)
            else:
                engine = self._engine(name, self.locate_model(name, choice.model))
            stated = {key: json.dumps(value) for key, value in options.model_dump(mode="json").items()}
            provenance = Provenance(stage=self.stage.name, engine=name, model=engine.model_version, options=stated)
            began = time.perf_counter()
            yield Call(engine, options, provenance)
        except OakgallError:
            raise
        except Exception as error:
            log.debug("the %s engine %r failed", self.stage.name, name, exc_info=True)
            raise OakgallError(
                f"the {self.stage.name} engine {name!r} failed: {type(error).__name__}: {error}"
            ) from error
        provenance.milliseconds = round(1000 * (time.perf_counter() - began))

    def describe(self) -> Description:
        return Description(
            stage=self.stage.name,
            needs=self.stage.needs,
            default_engine=self.default_engine,
            engines=[
                registry.describe_engine(self.stage.name, name) for name in registry.engine_names(self.stage.name)
            ],
            limits=Limits(**settings().model_dump(include={"max_megapixels", "max_megabytes", "max_queued"})),
            version=__version__,
        )

    def locate_model(self, engine_name: str, requested: str = "") -> str | None:
        """Where the model is. `requested` comes from a caller, and so is only ever looked up by name."""
        engine = registry.engine_class(self.stage.name, engine_name)
        installed = registry.installed_models(self.stage.name, engine)
        if requested and requested not in installed:
            raise registry.unknown(f"model for the {self.stage.name} engine {engine_name}:", requested, installed)
        operators = self._default_model if engine_name == self.default_engine else None
        if operators and engine.default_model is None:
            raise BadInput(f"the {self.stage.name} engine {engine_name!r} takes no model")
        name = requested or operators or engine.default_model
        return str(installed.get(name, name)) if name else None

    def _options(self, name: str, choice: EngineChoice) -> Options:
        schema = registry.engine_class(self.stage.name, name).options
        for option in choice.options:
            if option not in schema.model_fields:
                raise registry.unknown(f"option of the {self.stage.name} engine {name}:", option, schema.model_fields)
        try:
            return schema.model_validate(dict(choice.options))
        except ValidationError as error:
            causes = (
                f"{'.'.join(map(str, (self.stage.name, *each['loc'])))}: {each['msg']}" for each in error.errors()
            )
            raise BadInput(f"bad option {'; '.join(causes)}") from None

    def _engine(self, name: str, model: str | None) -> Engine[Any]:
        build = registry.engine_class(self.stage.name, name)
        return self._cached((name, model, ""), lambda: build(self.stage.name, model))

    def _callers_engine(self, name: str, choice: EngineChoice) -> Engine[Any]:
        build = registry.engine_class(self.stage.name, name)
        if choice.model or not issubclass(build, NetworkEngine):
            raise BadInput(
                "a model's archive goes with an engine that `oakgall train` trains, and with no model's name"
            )

        def load() -> Engine[Any]:
            holder, folder = unpack(choice.model_digest, choice.model_archive)
            engine = build(self.stage.name, str(folder))
            # The files last as long as the engine, which may still be reading a page when it leaves the cache.
            weakref.finalize(engine, holder.cleanup)
            return engine

        return self._cached((name, None, choice.model_digest), load)

    def _cached(self, key: _EngineKey, load: Callable[[], Engine[Any]]) -> Engine[Any]:
        with self._lock:
            if key not in self._loaded:
                self._loaded[key] = load()
                if len(self._loaded) > _MOST_ENGINES_LOADED:
                    self._loaded.popitem(last=False)
            self._loaded.move_to_end(key)
            return self._loaded[key]
