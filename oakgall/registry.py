"""Stages and engines, found through entry points."""

import importlib.util
import json
import logging
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path
from typing import Any

from oakgall.engine import Engine
from oakgall.errors import BadInput, MissingPrerequisite, OakgallError, missing_extra
from oakgall.settings import settings
from oakgall.stage import Stage
from oakgall.v1.stage_pb2 import EngineDescription, OptionDescription

EngineClass = type[Engine[Any]]

log = logging.getLogger(__name__)


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    return BadInput(f"unknown {kind} {name[:80]!r}; choose from: {', '.join(known) or '(there are none)'}")


@cache
def _entry_points(group: str) -> EntryPoints:
    return entry_points(group=f"oakgall.{group}")


@cache
def stages() -> dict[str, Stage]:
    found: list[Stage] = []
    for point in _entry_points("stages"):
        try:
            found.append(_load(point, "stage", lambda loaded: isinstance(loaded, Stage)))
        except OakgallError as error:
            log.warning("%s", error)
    return {each.name: each for each in sorted(found, key=lambda each: (each.position, each.name))}


def stage(name: str) -> Stage:
    if name not in stages():
        raise unknown("stage", name, stages())
    return stages()[name]


def provider_of(field: str) -> Stage:
    """The stage that adds this field of the page."""
    for each in stages().values():
        if field in each.adds:
            return each
    raise MissingPrerequisite(f"no installed stage adds the page's {field}")


def engine_names(stage_name: str) -> list[str]:
    return sorted(_entry_points(stage_name).names)


@cache
def engine_class(stage_name: str, name: str) -> EngineClass:
    if name not in engine_names(stage_name):
        raise unknown(f"{stage_name} engine", name, engine_names(stage_name))
    point = _entry_points(stage_name)[name]
    loaded: EngineClass = _load(
        point, f"{stage_name} engine", lambda each: isinstance(each, type) and issubclass(each, Engine)
    )
    if loaded.extra and not importlib.util.find_spec(loaded.extra[1]):
        raise missing_extra(f"the {stage_name} engine {name!r}", loaded.extra[0])
    return loaded


def installed_models(stage_name: str, engine: EngineClass) -> dict[str, Path]:
    """What a request may name: the engine's own models, and the operator's in OAKGALL_MODELS_DIR/STAGE."""
    operators = settings().models_dir
    folders = [folder for folder in (engine.built_in_models, operators and operators / stage_name) if folder]
    return {path.name: path for folder in folders for path in sorted(folder.glob("[!.]*")) if engine.accepts(path)}


def describe_engine(stage_name: str, name: str) -> EngineDescription:
    try:
        engine = engine_class(stage_name, name)
    except OakgallError as error:
        return EngineDescription(name=name, error=str(error))
    options = [
        OptionDescription(
            name=option,
            type=schema.get("type", "string"),
            default_value=json.dumps(schema.get("default")),
            description=schema.get("description", ""),
            json_schema=json.dumps(schema),
        )
        for option, schema in engine.options.model_json_schema()["properties"].items()
    ]
    summary = (engine.__doc__ or "").strip().partition("\n")[0]
    return EngineDescription(
        name=name, summary=summary, models=list(installed_models(stage_name, engine)), options=options
    )


def _load(point: EntryPoint, kind: str, fits: Callable[[Any], bool]) -> Any:
    """A plugin can fail in any way on import. That must cost only the plugin."""
    source = f"the {kind} {point.name!r} from {point.dist.name if point.dist else point.value}"
    try:
        loaded = point.load()
    except OakgallError:
        raise
    except (Exception, SystemExit) as error:
        raise MissingPrerequisite(f"{source} is broken: {type(error).__name__}: {error}") from None
    if not fits(loaded):
        raise MissingPrerequisite(f"{source} is broken: {point.value} is not a {kind}")
    return loaded
