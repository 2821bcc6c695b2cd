"""What callers send for a job, what they get back, and what is stored of it."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from oakgall.intake.iiif import Canvas
from oakgall.plan import names_in

JobStatus = Literal["queued", "running", "finished", "failed", "cancelled"]
ACTIVE = ("queued", "running")


def _small(value: Any) -> Any:
    """It is stored with every page, and pydantic cannot write out what is nested too deeply."""
    level = [value]
    for _ in range(32):
        level = [
            inner
            for each in level
            if isinstance(each, dict | list)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    if level or len(json.dumps(value, ensure_ascii=False).encode()) > 64_000:
        raise ValueError("it may have 64 kB, and 32 levels")
    return value


Small = Annotated[JsonValue, BeforeValidator(_small)]
Url = Annotated[str, Field(max_length=8000)]
StageNames = Annotated[
    list[str],
    Field(fail_fast=True),
    BeforeValidator(lambda value: names_in(value) if isinstance(value, str) else value),
]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


class CallersOwn(Strict):
    external_id: Annotated[str, Field(max_length=8000)] | int | None = None
    """Your own id. It comes back unchanged."""
    metadata: Small = None
    """Any JSON of up to 64 kB. It comes back unchanged."""


class ImageEntry(CallersOwn):
    url: Url | None = None
    """Where to fetch the image. Leave it out to describe an uploaded one."""
    name: str | None = Field(default=None, max_length=1000)
    """The file's name. Without `url`, the name of the uploaded `image` part that this entry describes."""
    layout: str | None = None
    """A PAGE or ALTO document whose lines are kept."""


class Webhook(Strict):
    url: Url
    """Gets a POST when the job ends."""
    secret: str = Field(min_length=16, max_length=200)
    """Signs each delivery, as Standard Webhooks describes: any text, or whsec_ and base64."""


class Order(CallersOwn):
    """What holds for all of a job's pages."""

    stages: StageNames = []
    """All by default."""
    options: Annotated[dict[str, dict[str, JsonValue]], BeforeValidator(_small)] = {}
    """By stage: an engine's options, and `engine`, `model` and `image`."""
    webhook: Webhook | None = None


Image = Annotated[ImageEntry, BeforeValidator(lambda value: {"url": value} if isinstance(value, str) else value)]


class JobRequest(Order):
    images: list[Image] = Field(default=[], fail_fast=True)
    manifest: Url | None = None
    """The URL of a IIIF Presentation 2 or 3 manifest."""
    prefix: Url | None = None
    """A folder or bucket prefix that the operator has allowed. NAME.xml beside an image is its layout."""


class Source(CallersOwn):
    """One file of a job, as stored. With neither `url`, `canvas` nor `location` it was uploaded."""

    name: str
    url: str | None = None
    canvas: Canvas | None = None
    # An allowed prefix and a name below it, and the name of the layout there, if it has one.
    location: tuple[str, str] | None = None
    layout_location: str | None = None
    has_layout: bool = False
    # Regions without lines are to be searched for lines, as the Transkribus API has it.
    fills_regions: bool = False
    # Known once the file is in the blobs.
    page_count: int | None = None


class Accepted(BaseModel):
    id: str
    status: JobStatus


class Progress(BaseModel):
    total: int
    """Grows when a fetched file turns out to have several pages."""
    finished: int
    failed: int


class JobSummary(Accepted):
    external_id: str | int | None
    metadata: Any
    progress: Progress
    created_at: datetime
    ended_at: datetime | None
    webhook_status: Literal["pending", "delivered", "failed"] | None


class PageError(BaseModel):
    page: int = Field(description="The page's place in the result, from 1.")
    name: str
    external_id: str | int | None
    detail: str


class JobDetail(JobSummary):
    errors: list[PageError]


class JobList(BaseModel):
    jobs: list[JobSummary]
