"""What callers send to a collection, what they get back, and what is stored of it."""

import unicodedata
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from oakgall.formats.markup import box_of, xml_text
from oakgall.geometry import Array, rectangle
from oakgall_gateway.jobs.shapes import Small, Strict
from oakgall_gateway.search.likeness import Method

LabelKind = Literal["confirmed", "rejected", "word", "line"]
ModelStatus = Literal["queued", "training", "adopted", "declined", "failed", "rolled_back"]


def _one_line(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if xml_text(text) != text:
        raise ValueError("it may hold no control characters")
    return text


def _not_blank(text: str) -> str:
    if not text:
        raise ValueError("it may not be blank")
    return text


Name = Annotated[str, Field(max_length=200), AfterValidator(_one_line), AfterValidator(_not_blank)]
Id = Annotated[str, Field(max_length=100)]
Pixels = Annotated[int, Field(ge=0, le=10**7)]


class Box(Strict):
    x: Pixels
    y: Pixels
    width: Pixels
    height: Pixels

    @classmethod
    def around(cls, outline: Array, origin: "Origin") -> "Box":
        x, y, width, height = box_of(outline.round().clip(0, (origin.width, origin.height)).astype(int))
        return cls(x=x, y=y, width=width, height=height)

    def outline(self) -> Array:
        return rectangle(self.x, self.y, self.x + self.width, self.y + self.height)


class Origin(BaseModel):
    """Where a leaf came from, and how it was read."""

    name: str
    external_id: str | int | None = None
    metadata: Any = None
    job_id: str
    sheet: int
    sheet_count: int
    width: int
    height: int
    # That of the stored image's format.
    suffix: str
    stages: list[str]
    options: dict[str, dict[str, Any]]


class NewCollection(Strict):
    name: Name


class NewMetadata(Strict):
    metadata: Small
    """Replaces the page's metadata."""


class WordLabel(Strict):
    page_id: Id
    box: Box
    """Drawn round the word, on one line."""
    text: Name
    version: int | None = None
    """The line's version. Needed only where the word has been labelled or its line corrected."""


class LineLabel(Strict):
    page_id: Id
    line_id: str
    text: Annotated[str, Field(max_length=2000), AfterValidator(_one_line)]
    """Empty for a line that holds no writing."""
    version: int = 0
    """The line's version, as the page's `versions` gave it."""


class NewLabels(Strict):
    author: Name | None = None
    """By default the key's id."""
    query: Name | None = None
    """What the hits of `confirm` read, and those of `reject` do not."""
    confirm: list[Id] = Field(default=[], max_length=1000)
    reject: list[Id] = Field(default=[], max_length=1000)
    words: list[WordLabel] = Field(default=[], max_length=1000)
    lines: list[LineLabel] = Field(default=[], max_length=1000)


class NewSamples(Strict):
    name: Name
    page_ids: list[Id] = Field(min_length=1, max_length=1000)


class NewModel(Strict):
    minutes: float = Field(default=3, gt=0, le=240)
    """How long to train."""


class CollectionSummary(BaseModel):
    id: str
    name: str
    created_at: datetime
    pages: int
    lines: int
    corrected_lines: int
    pages_to_read_again: int
    model_id: str | None = Field(description="The adopted recogniser.")


class CollectionList(BaseModel):
    collections: list[CollectionSummary]


class OnPage(BaseModel):
    page_id: str
    page_name: str


class PageSummary(BaseModel):
    id: str
    name: str
    sheet: int = Field(description="Its place in its file, from 1.")
    external_id: str | int | None
    metadata: Any
    job_id: str
    width: int
    height: int
    lines: int
    corrected_lines: int
    created_at: datetime


class PageList(BaseModel):
    pages: list[PageSummary]
    total: int


class Place(OnPage):
    line_id: str
    line_text: str
    box: Box
    continued_in: Box | None = Field(description="The rest, if it runs on into the next line.")
    snippet: str = Field(description="The path of a JPEG of it.")


class Hit(Place):
    id: str
    score: float
    status: Literal["unlabelled", "confirmed", "transcribed"]
    label_id: str | None
    metadata: Any


class Hits(BaseModel):
    hits: list[Hit]
    has_more: bool
    method: Method


class Label(Place):
    id: str
    kind: LabelKind
    text: str
    author: str
    key_id: str
    created_at: datetime
    withdrawn_at: datetime | None
    withdrawn_by: str | None
    version: int = Field(description="That of its line, now.")


class LabelList(BaseModel):
    labels: list[Label]


class SuggestedPage(OnPage):
    gain: float


class SuggestedLine(Place):
    gain: float
    version: int


class SuggestedWord(Place):
    text: str
    count: int = Field(description="How often it is in doubt on the pages that were looked at.")
    gain: float


class Suggestions(BaseModel):
    pages: list[SuggestedPage]
    lines: list[SuggestedLine]
    words: list[SuggestedWord]


class KnownWriter(BaseModel):
    name: str
    samples: list[OnPage]


class Gallery(BaseModel):
    writers: list[KnownWriter]


class Compared(BaseModel):
    left_out: int = Field(description="Pages whose hand another writer model described. Read the collection again.")


class NameMatch(BaseModel):
    name: str
    score: float


class Identification(Compared):
    matches: list[NameMatch]
    none_of_these: float


class AlikePage(OnPage):
    score: float = Field(description="The chance that it is by the same hand.")


class AlikePages(Compared):
    pages: list[AlikePage]


class HandGroup(BaseModel):
    writers: list[str] = Field(description="The names under which its pages are enrolled.")
    pages: list[OnPage]


class HandGroups(Compared):
    groups: list[HandGroup]


class Trial(BaseModel):
    """Character error rates in percent, on the held-back lines."""

    training_lines: int
    held_back_lines: int
    cer_before: float
    cer: float


class ModelSummary(BaseModel):
    id: str
    name: str = Field(description="What its owner's requests call it, as in htr.model=NAME.")
    status: ModelStatus
    is_current: bool
    minutes: float
    created_at: datetime
    trial: Trial | None
    error: str | None


class ModelList(BaseModel):
    models: list[ModelSummary]
