"""What a stage is, and the one interface through which the chain calls it."""

from dataclasses import dataclass, field
from typing import Protocol

from google.protobuf.descriptor import ServiceDescriptor

from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Page
from oakgall.v1.stage_pb2 import Description, EngineChoice


@dataclass(frozen=True)
class Stage:
    """Registered under the entry-point group `oakgall.stages`.

    The gateway imports every stage, so the module that holds one must not import its engines or networks.
    """

    name: str
    # Its first method is the page call.
    service: ServiceDescriptor
    default_engine: str
    # Among stages that do not depend on each other, the lower position runs first.
    position: int
    # Names of Page fields.
    adds: tuple[str, ...]
    needs: tuple[str, ...] = ()
    # The name of the image that it makes, if any.
    makes_image: str | None = None
    reads_colour: bool = False
    # Whether the colours serve only that image, so that grey will do when nobody looks at it.
    colours_only_its_image: bool = False
    # As "module:name", imported when used: a Recipe class, a function that scores a chain on samples,
    # and a function for each further method of the service.
    recipe: str | None = None
    evaluation: str | None = None
    calls: dict[str, str] = field(default_factory=dict, hash=False)

    def is_done(self, page: Page) -> bool:
        """Whether the page holds this stage's part. A blank page has no regions, but says that layout looked."""
        filled = {descriptor.name for descriptor, _ in page.ListFields()}
        return filled.issuperset(self.adds) or any(step.stage == self.name for step in page.provenance)


@dataclass
class Part:
    """What one stage adds: a Page with only its own fields set, and its image if it makes one."""

    page: Page
    image: Scan | None = None


class StageRunner(Protocol):
    """A stage in this process or behind gRPC."""

    def run(self, scan: Scan, page: Page, choice: EngineChoice, wants_image: bool) -> Part: ...

    def describe(self) -> Description: ...
