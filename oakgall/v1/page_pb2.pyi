from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Page(_message.Message):
    __slots__ = ("name", "width", "height", "text", "regions", "dating", "writer", "warnings", "provenance", "enhancement", "binarization", "dpi", "extras")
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
    def __init__(self, name: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., text: _Optional[str] = ..., regions: _Optional[_Iterable[_Union[Region, _Mapping]]] = ..., dating: _Optional[_Union[Dating, _Mapping]] = ..., writer: _Optional[_Union[Writer, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ..., provenance: _Optional[_Iterable[_Union[Provenance, _Mapping]]] = ..., enhancement: _Optional[_Union[Enhancement, _Mapping]] = ..., binarization: _Optional[_Union[Binarization, _Mapping]] = ..., dpi: _Optional[float] = ..., extras: _Optional[_Mapping[str, _struct_pb2.Struct]] = ...) -> None: ...

class Point(_message.Message):
    __slots__ = ("x", "y")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    x: int
    y: int
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ...) -> None: ...

class Region(_message.Message):
    __slots__ = ("id", "type", "polygon", "lines", "parent_id", "markup")
    ID_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    POLYGON_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    MARKUP_FIELD_NUMBER: _ClassVar[int]
    id: str
    type: str
    polygon: _containers.RepeatedCompositeFieldContainer[Point]
    lines: _containers.RepeatedCompositeFieldContainer[Line]
    parent_id: str
    markup: Markup
    def __init__(self, id: _Optional[str] = ..., type: _Optional[str] = ..., polygon: _Optional[_Iterable[_Union[Point, _Mapping]]] = ..., lines: _Optional[_Iterable[_Union[Line, _Mapping]]] = ..., parent_id: _Optional[str] = ..., markup: _Optional[_Union[Markup, _Mapping]] = ...) -> None: ...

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
    __slots__ = ("text", "confidence", "polygon", "alternatives")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    POLYGON_FIELD_NUMBER: _ClassVar[int]
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    text: str
    confidence: float
    polygon: _containers.RepeatedCompositeFieldContainer[Point]
    alternatives: _containers.RepeatedCompositeFieldContainer[Alternative]
    def __init__(self, text: _Optional[str] = ..., confidence: _Optional[float] = ..., polygon: _Optional[_Iterable[_Union[Point, _Mapping]]] = ..., alternatives: _Optional[_Iterable[_Union[Alternative, _Mapping]]] = ...) -> None: ...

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
    __slots__ = ("year", "earliest", "latest")
    YEAR_FIELD_NUMBER: _ClassVar[int]
    EARLIEST_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    year: int
    earliest: int
    latest: int
    def __init__(self, year: _Optional[int] = ..., earliest: _Optional[int] = ..., latest: _Optional[int] = ...) -> None: ...

class Writer(_message.Message):
    __slots__ = ("embedding", "matches", "model", "slope", "midpoint")
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    MATCHES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SLOPE_FIELD_NUMBER: _ClassVar[int]
    MIDPOINT_FIELD_NUMBER: _ClassVar[int]
    embedding: _containers.RepeatedScalarFieldContainer[float]
    matches: _containers.RepeatedCompositeFieldContainer[WriterMatch]
    model: str
    slope: float
    midpoint: float
    def __init__(self, embedding: _Optional[_Iterable[float]] = ..., matches: _Optional[_Iterable[_Union[WriterMatch, _Mapping]]] = ..., model: _Optional[str] = ..., slope: _Optional[float] = ..., midpoint: _Optional[float] = ...) -> None: ...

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
