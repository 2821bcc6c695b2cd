"""The base classes of engines, built-in or not."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from oakgall import models
from oakgall.backends import load_network
from oakgall.models import Model
from oakgall.scan import Scan
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Page


class Options(BaseModel):
    """Subclass it with typed fields that have defaults. A field's docstring becomes its description."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


OwnOptions = TypeVar("OwnOptions", bound=Options)


@dataclass(frozen=True)
class Task(Generic[OwnOptions]):
    scan: Scan
    # The page so far. Engines do not change it.
    page: Page
    options: OwnOptions
    # Whether anyone will look at the image that the stage makes.
    wants_image: bool = False


class Engine(ABC, Generic[OwnOptions]):
    """One way to do a stage, registered under the entry-point group `oakgall.<stage>`.

    The first line of a subclass's docstring is its summary. One instance serves many threads at once.
    """

    options: ClassVar[type[Options]] = Options
    # An engine that takes a model names its default ("" if it has none), and the folder of those that it ships.
    default_model: ClassVar[str | None] = None
    built_in_models: ClassVar[Path | None] = None
    # The extra of Oakgall that it needs, and a module which shows that the extra is installed.
    extra: ClassVar[tuple[str, str] | None] = None

    model_version = ""

    def __init__(self, stage: str, model: str | None) -> None:
        """`model` is an installed model's path, or whatever else the operator gave with --model."""

    @classmethod
    def accepts(cls, path: Path) -> bool:
        """Whether a file or folder that the operator installed is a model for this engine."""
        return False

    @abstractmethod
    def run(self, task: Task[OwnOptions]) -> Part: ...


class NetworkEngine(Engine[OwnOptions]):
    """An engine whose model is a folder written by `oakgall train`."""

    default_model = "default"
    # The torch class of its network, as "module:Class".
    architecture: ClassVar[str]

    def __init__(self, stage: str, model: str | None) -> None:
        self.model = Model.open(Path(model or ""), stage)
        self.model_version = self.model.version()
        self.network = load_network(self.model, self.architecture)

    @classmethod
    def accepts(cls, path: Path) -> bool:
        return (path / models.CONFIG).is_file()
