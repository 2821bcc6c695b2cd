from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Page(_message.Message):
    __slots__ = ("name", "width", "height", "text", "regions", "dating", "writer", "warnings", "provenance", "enhancement", "binarization", "dpi", "extras", "records", "summary", "alignment")
    class ExtrasEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _struct_pb2.Struct
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    DATING_FIELD_NUMBER: _ClassVar[int]
    WRITER_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    ENHANCEMENT_FIELD_NUMBER: _ClassVar[int]
    BINARIZATION_FIELD_NUMBER: _ClassVar[int]
    DPI_FIELD_NUMBER: _ClassVar[int]
    EXTRAS_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    ALIGNMENT_FIELD_NUMBER: _ClassVar[int]
    name: str
    width: int
    height: int
    text: str
    regions: _containers.RepeatedCompositeFieldContainer[Region]
    dating: Dating
    writer: Writer
    warnings: _containers.RepeatedScalarFieldContainer[str]
    provenance: _containers.RepeatedCompositeFieldContainer[Provenance]
    enhancement: Enhancement
    binarization: Binarization
    dpi: float
    extras: _containers.MessageMap[str, _struct_pb2.Struct]
    records: _containers.RepeatedCompositeFieldContainer[Record]
    summary: Summary
    alignment: Alignment
    def __init__(self, name: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., text: _Optional[str] = ..., regions: _Optional[_Iterable[_Union[Region, _Mapping]]] = ..., dating: _Optional[_Union[Dating, _Mapping]] = ..., writer: _Optional[_Union[Writer, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ..., provenance: _Optional[_Iterable[_Union[Provenance, _Mapping]]] = ..., enhancement: _Optional[_Union[Enhancement, _Mapping]] = ..., binarization: _Optional[_Union[Binarization, _Mapping]] = ..., dpi: _Optional[float] = ..., extras: _Optional[_Mapping[str, _struct_pb2.Struct]] = ..., records: _Optional[_Iterable[_Union[Record, _Mapping]]] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ..., alignment: _Optional[_Union[Alignment, _Mapping]] = ...) -> None: ...

class Point(_message.Message):
    __slots__ = ("x", "y")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    x: int
    y: int
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ...) -> None: ...

class Region(_message.Message):
    __slots__ = ("id", "type", "polygon", "lines", "parent_id", "markup", "cell", "beside_id")
    ID_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    POLYGON_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    MARKUP_FIELD_NUMBER: _ClassVar[int]
    CELL_FIELD_NUMBER: _ClassVar[int]
    BESIDE_ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    type: str
    polygon: _containers.RepeatedCompositeFieldContainer[Point]
    lines: _containers.RepeatedCompositeFieldContainer[Line]
    parent_id: str
    markup: Markup
    cell: Cell
    beside_id: str
    def __init__(self, id: _Optional[str] = ..., type: _Optional[str] = ..., polygon: _Optional[_Iterable[_Union[Point, _Mapping]]] = ..., lines: _Optional[_Iterable[_Union[Line, _Mapping]]] = ..., parent_id: _Optional[str] = ..., markup: _Optional[_Union[Markup, _Mapping]] = ..., cell: _Optional[_Union[Cell, _Mapping]] = ..., beside_id: _Optional[str] = ...) -> None: ...

class Cell(_message.Message):
    __slots__ = ("row", "column")
    ROW_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    row: int
    column: int
    def __init__(self, row: _Optional[int] = ..., column: _Optional[int] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ("kind", "fields", "continued", "runs_on")
    KIND_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    CONTINUED_FIELD_NUMBER: _ClassVar[int]
    RUNS_ON_FIELD_NUMBER: _ClassVar[int]
    kind: str
    fields: _containers.RepeatedCompositeFieldContainer[RecordField]
    continued: bool
    runs_on: bool
    def __init__(self, kind: _Optional[str] = ..., fields: _Optional[_Iterable[_Union[RecordField, _Mapping]]] = ..., continued: _Optional[bool] = ..., runs_on: _Optional[bool] = ...) -> None: ...

class RecordField(_message.Message):
    __slots__ = ("name", "region_ids", "text")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REGION_IDS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    name: str
    region_ids: _containers.RepeatedScalarFieldContainer[str]
    text: str
    def __init__(self, name: _Optional[str] = ..., region_ids: _Optional[_Iterable[str]] = ..., text: _Optional[str] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("kind", "lines", "words", "records", "transcription_minutes", "method")
    KIND_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    TRANSCRIPTION_MINUTES_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    kind: str
    lines: int
    words: int
    records: int
    transcription_minutes: float
    method: str
    def __init__(self, kind: _Optional[str] = ..., lines: _Optional[int] = ..., words: _Optional[int] = ..., records: _Optional[int] = ..., transcription_minutes: _Optional[float] = ..., method: _Optional[str] = ...) -> None: ...

class Alignment(_message.Message):
    __slots__ = ("unplaced",)
    UNPLACED_FIELD_NUMBER: _ClassVar[int]
    unplaced: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, unplaced: _Optional[_Iterable[str]] = ...) -> None: ...

class Line(_message.Message):
    __slots__ = ("id", "baseline", "polygon", "text", "confidence", "words", "markup", "lattice")
    ID_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    POLYGON_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    MARKUP_FIELD_NUMBER: _ClassVar[int]
    LATTICE_FIELD_NUMBER: _ClassVar[int]
    id: str
    baseline: _containers.RepeatedCompositeFieldContainer[Point]
    polygon: _containers.RepeatedCompositeFieldContainer[Point]
    text: str
    confidence: float
    words: _containers.RepeatedCompositeFieldContainer[Word]
    markup: Markup
    lattice: Lattice
    def __init__(self, id: _Optional[str] = ..., baseline: _Optional[_Iterable[_Union[Point, _Mapping]]] = ..., polygon: _Optional[_Iterable[_Union[Point, _Mapping]]] = ..., text: _Optional[str] = ..., confidence: _Optional[float] = ..., words: _Optional[_Iterable[_Union[Word, _Mapping]]] = ..., markup: _Optional[_Union[Markup, _Mapping]] = ..., lattice: _Optional[_Union[Lattice, _Mapping]] = ...) -> None: ...

class Lattice(_message.Message):
    __slots__ = ("letters", "costs", "sizes", "starts")
    LETTERS_FIELD_NUMBER: _ClassVar[int]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    letters: str
    costs: _containers.RepeatedScalarFieldContainer[int]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    starts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, letters: _Optional[str] = ..., costs: _Optional[_Iterable[int]] = ..., sizes: _Optional[_Iterable[int]] = ..., starts: _Optional[_Iterable[int]] = ...) -> None: ...

class Word(_message.Message):
    __slots__ = ("text", "confidence", "polygon", "alternatives", "production", "fit")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    POLYGON_FIELD_NUMBER: _ClassVar[int]
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    PRODUCTION_FIELD_NUMBER: _ClassVar[int]
    FIT_FIELD_NUMBER: _ClassVar[int]
    text: str
    confidence: float
    polygon: _containers.RepeatedCompositeFieldContainer[Point]
    alternatives: _containers.RepeatedCompositeFieldContainer[Alternative]
    production: str
    fit: str
    def __init__(self, text: _Optional[str] = ..., confidence: _Optional[float] = ..., polygon: _Optional[_Iterable[_Union[Point, _Mapping]]] = ..., alternatives: _Optional[_Iterable[_Union[Alternative, _Mapping]]] = ..., production: _Optional[str] = ..., fit: _Optional[str] = ...) -> None: ...

class Alternative(_message.Message):
    __slots__ = ("text", "confidence")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    text: str
    confidence: float
    def __init__(self, text: _Optional[str] = ..., confidence: _Optional[float] = ...) -> None: ...

class Markup(_message.Message):
    __slots__ = ("element", "attributes", "tags")
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ELEMENT_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    element: str
    attributes: _containers.ScalarMap[str, str]
    tags: _containers.RepeatedCompositeFieldContainer[Tag]
    def __init__(self, element: _Optional[str] = ..., attributes: _Optional[_Mapping[str, str]] = ..., tags: _Optional[_Iterable[_Union[Tag, _Mapping]]] = ...) -> None: ...

class Tag(_message.Message):
    __slots__ = ("id", "label", "element")
    ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_FIELD_NUMBER: _ClassVar[int]
    id: str
    label: str
    element: str
    def __init__(self, id: _Optional[str] = ..., label: _Optional[str] = ..., element: _Optional[str] = ...) -> None: ...

class Dating(_message.Message):
    __slots__ = ("year", "earliest", "latest", "distribution", "scripts")
    YEAR_FIELD_NUMBER: _ClassVar[int]
    EARLIEST_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    DISTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    SCRIPTS_FIELD_NUMBER: _ClassVar[int]
    year: int
    earliest: int
    latest: int
    distribution: YearDistribution
    scripts: _containers.RepeatedCompositeFieldContainer[ScriptClass]
    def __init__(self, year: _Optional[int] = ..., earliest: _Optional[int] = ..., latest: _Optional[int] = ..., distribution: _Optional[_Union[YearDistribution, _Mapping]] = ..., scripts: _Optional[_Iterable[_Union[ScriptClass, _Mapping]]] = ...) -> None: ...

class YearDistribution(_message.Message):
    __slots__ = ("first_year", "step_years", "chances")
    FIRST_YEAR_FIELD_NUMBER: _ClassVar[int]
    STEP_YEARS_FIELD_NUMBER: _ClassVar[int]
    CHANCES_FIELD_NUMBER: _ClassVar[int]
    first_year: int
    step_years: int
    chances: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, first_year: _Optional[int] = ..., step_years: _Optional[int] = ..., chances: _Optional[_Iterable[float]] = ...) -> None: ...

class ScriptClass(_message.Message):
    __slots__ = ("name", "chance")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CHANCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    chance: float
    def __init__(self, name: _Optional[str] = ..., chance: _Optional[float] = ...) -> None: ...

class Writer(_message.Message):
    __slots__ = ("embedding", "matches", "model", "slope", "midpoint", "passages", "none_of_these")
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    MATCHES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SLOPE_FIELD_NUMBER: _ClassVar[int]
    MIDPOINT_FIELD_NUMBER: _ClassVar[int]
    PASSAGES_FIELD_NUMBER: _ClassVar[int]
    NONE_OF_THESE_FIELD_NUMBER: _ClassVar[int]
    embedding: _containers.RepeatedScalarFieldContainer[float]
    matches: _containers.RepeatedCompositeFieldContainer[WriterMatch]
    model: str
    slope: float
    midpoint: float
    passages: _containers.RepeatedCompositeFieldContainer[Passage]
    none_of_these: float
    def __init__(self, embedding: _Optional[_Iterable[float]] = ..., matches: _Optional[_Iterable[_Union[WriterMatch, _Mapping]]] = ..., model: _Optional[str] = ..., slope: _Optional[float] = ..., midpoint: _Optional[float] = ..., passages: _Optional[_Iterable[_Union[Passage, _Mapping]]] = ..., none_of_these: _Optional[float] = ...) -> None: ...

class Passage(_message.Message):
    __slots__ = ("line_ids", "embedding", "weight", "hand")
    LINE_IDS_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    HAND_FIELD_NUMBER: _ClassVar[int]
    line_ids: _containers.RepeatedScalarFieldContainer[str]
    embedding: _containers.RepeatedScalarFieldContainer[float]
    weight: float
    hand: int
    def __init__(self, line_ids: _Optional[_Iterable[str]] = ..., embedding: _Optional[_Iterable[float]] = ..., weight: _Optional[float] = ..., hand: _Optional[int] = ...) -> None: ...

class WriterMatch(_message.Message):
    __slots__ = ("name", "score")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    name: str
    score: float
    def __init__(self, name: _Optional[str] = ..., score: _Optional[float] = ...) -> None: ...

class Enhancement(_message.Message):
    __slots__ = ("steps", "skew_degrees", "to_original")
    STEPS_FIELD_NUMBER: _ClassVar[int]
    SKEW_DEGREES_FIELD_NUMBER: _ClassVar[int]
    TO_ORIGINAL_FIELD_NUMBER: _ClassVar[int]
    steps: _containers.RepeatedScalarFieldContainer[str]
    skew_degrees: float
    to_original: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, steps: _Optional[_Iterable[str]] = ..., skew_degrees: _Optional[float] = ..., to_original: _Optional[_Iterable[float]] = ...) -> None: ...

class Binarization(_message.Message):
    __slots__ = ("ink_share",)
    INK_SHARE_FIELD_NUMBER: _ClassVar[int]
    ink_share: float
    def __init__(self, ink_share: _Optional[float] = ...) -> None: ...

class Provenance(_message.Message):
    __slots__ = ("stage", "engine", "model", "options", "milliseconds")
    class OptionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    STAGE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    MILLISECONDS_FIELD_NUMBER: _ClassVar[int]
    stage: str
    engine: str
    model: str
    options: _containers.ScalarMap[str, str]
    milliseconds: int
    def __init__(self, stage: _Optional[str] = ..., engine: _Optional[str] = ..., model: _Optional[str] = ..., options: _Optional[_Mapping[str, str]] = ..., milliseconds: _Optional[int] = ...) -> None: ...
