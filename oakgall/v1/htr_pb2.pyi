from oakgall.v1 import page_pb2 as _page_pb2
from oakgall.v1 import stage_pb2 as _stage_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LineStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LINE_STATUS_UNSPECIFIED: _ClassVar[LineStatus]
    LINE_STATUS_OK: _ClassVar[LineStatus]
    LINE_STATUS_NO_TEXT: _ClassVar[LineStatus]
    LINE_STATUS_BAD_IMAGE: _ClassVar[LineStatus]
LINE_STATUS_UNSPECIFIED: LineStatus
LINE_STATUS_OK: LineStatus
LINE_STATUS_NO_TEXT: LineStatus
LINE_STATUS_BAD_IMAGE: LineStatus

class RecognizeRequest(_message.Message):
    __slots__ = ("image", "page", "engine")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    image: _stage_pb2.Image
    page: _page_pb2.Page
    engine: _stage_pb2.EngineChoice
    def __init__(self, image: _Optional[_Union[_stage_pb2.Image, _Mapping]] = ..., page: _Optional[_Union[_page_pb2.Page, _Mapping]] = ..., engine: _Optional[_Union[_stage_pb2.EngineChoice, _Mapping]] = ...) -> None: ...

class RecognizeResponse(_message.Message):
    __slots__ = ("page",)
    PAGE_FIELD_NUMBER: _ClassVar[int]
    page: _page_pb2.Page
    def __init__(self, page: _Optional[_Union[_page_pb2.Page, _Mapping]] = ...) -> None: ...

class RecognizeLinesRequest(_message.Message):
    __slots__ = ("lines", "engine")
    LINES_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    lines: _containers.RepeatedCompositeFieldContainer[LineImage]
    engine: _stage_pb2.EngineChoice
    def __init__(self, lines: _Optional[_Iterable[_Union[LineImage, _Mapping]]] = ..., engine: _Optional[_Union[_stage_pb2.EngineChoice, _Mapping]] = ...) -> None: ...

class LineImage(_message.Message):
    __slots__ = ("id", "image")
    ID_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    id: str
    image: _stage_pb2.Image
    def __init__(self, id: _Optional[str] = ..., image: _Optional[_Union[_stage_pb2.Image, _Mapping]] = ...) -> None: ...

class RecognizeLinesResponse(_message.Message):
    __slots__ = ("results", "provenance")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[LineResult]
    provenance: _page_pb2.Provenance
    def __init__(self, results: _Optional[_Iterable[_Union[LineResult, _Mapping]]] = ..., provenance: _Optional[_Union[_page_pb2.Provenance, _Mapping]] = ...) -> None: ...

class LineResult(_message.Message):
    __slots__ = ("id", "status", "detail", "text", "confidence", "words")
    ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    id: str
    status: LineStatus
    detail: str
    text: str
    confidence: float
    words: _containers.RepeatedCompositeFieldContainer[_page_pb2.Word]
    def __init__(self, id: _Optional[str] = ..., status: _Optional[_Union[LineStatus, str]] = ..., detail: _Optional[str] = ..., text: _Optional[str] = ..., confidence: _Optional[float] = ..., words: _Optional[_Iterable[_Union[_page_pb2.Word, _Mapping]]] = ...) -> None: ...

class TraceShapesRequest(_message.Message):
    __slots__ = ("image", "page")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    image: _stage_pb2.Image
    page: _page_pb2.Page
    def __init__(self, image: _Optional[_Union[_stage_pb2.Image, _Mapping]] = ..., page: _Optional[_Union[_page_pb2.Page, _Mapping]] = ...) -> None: ...

class TraceShapesResponse(_message.Message):
    __slots__ = ("lines",)
    LINES_FIELD_NUMBER: _ClassVar[int]
    lines: _containers.RepeatedCompositeFieldContainer[LineShape]
    def __init__(self, lines: _Optional[_Iterable[_Union[LineShape, _Mapping]]] = ...) -> None: ...

class LineShape(_message.Message):
    __slots__ = ("columns", "baseline", "ascent", "descent")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    ASCENT_FIELD_NUMBER: _ClassVar[int]
    DESCENT_FIELD_NUMBER: _ClassVar[int]
    columns: bytes
    baseline: _containers.RepeatedCompositeFieldContainer[_page_pb2.Point]
    ascent: float
    descent: float
    def __init__(self, columns: _Optional[bytes] = ..., baseline: _Optional[_Iterable[_Union[_page_pb2.Point, _Mapping]]] = ..., ascent: _Optional[float] = ..., descent: _Optional[float] = ...) -> None: ...

class HtrServiceDescribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class HtrServiceDescribeResponse(_message.Message):
    __slots__ = ("description",)
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    description: _stage_pb2.Description
    def __init__(self, description: _Optional[_Union[_stage_pb2.Description, _Mapping]] = ...) -> None: ...
