from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Image(_message.Message):
    __slots__ = ("encoded", "raster")
    ENCODED_FIELD_NUMBER: _ClassVar[int]
    RASTER_FIELD_NUMBER: _ClassVar[int]
    encoded: bytes
    raster: Raster
    def __init__(self, encoded: _Optional[bytes] = ..., raster: _Optional[_Union[Raster, _Mapping]] = ...) -> None: ...

class Raster(_message.Message):
    __slots__ = ("width", "height", "channels", "pixels", "negative")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    channels: int
    pixels: bytes
    negative: bool
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., channels: _Optional[int] = ..., pixels: _Optional[bytes] = ..., negative: _Optional[bool] = ...) -> None: ...

class EngineChoice(_message.Message):
    __slots__ = ("name", "model", "options", "model_digest", "model_archive")
    class OptionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    MODEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
    MODEL_ARCHIVE_FIELD_NUMBER: _ClassVar[int]
    name: str
    model: str
    options: _containers.ScalarMap[str, str]
    model_digest: str
    model_archive: bytes
    def __init__(self, name: _Optional[str] = ..., model: _Optional[str] = ..., options: _Optional[_Mapping[str, str]] = ..., model_digest: _Optional[str] = ..., model_archive: _Optional[bytes] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("stage", "needs", "default_engine", "engines", "limits", "version")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    NEEDS_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_ENGINE_FIELD_NUMBER: _ClassVar[int]
    ENGINES_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    stage: str
    needs: _containers.RepeatedScalarFieldContainer[str]
    default_engine: str
    engines: _containers.RepeatedCompositeFieldContainer[EngineDescription]
    limits: Limits
    version: str
    def __init__(self, stage: _Optional[str] = ..., needs: _Optional[_Iterable[str]] = ..., default_engine: _Optional[str] = ..., engines: _Optional[_Iterable[_Union[EngineDescription, _Mapping]]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., version: _Optional[str] = ...) -> None: ...

class EngineDescription(_message.Message):
    __slots__ = ("name", "summary", "models", "options", "error")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    name: str
    summary: str
    models: _containers.RepeatedScalarFieldContainer[str]
    options: _containers.RepeatedCompositeFieldContainer[OptionDescription]
    error: str
    def __init__(self, name: _Optional[str] = ..., summary: _Optional[str] = ..., models: _Optional[_Iterable[str]] = ..., options: _Optional[_Iterable[_Union[OptionDescription, _Mapping]]] = ..., error: _Optional[str] = ...) -> None: ...

class OptionDescription(_message.Message):
    __slots__ = ("name", "type", "default_value", "description", "json_schema")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    JSON_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: str
    default_value: str
    description: str
    json_schema: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., default_value: _Optional[str] = ..., description: _Optional[str] = ..., json_schema: _Optional[str] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("max_megapixels", "max_megabytes", "max_queued")
    MAX_MEGAPIXELS_FIELD_NUMBER: _ClassVar[int]
    MAX_MEGABYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_QUEUED_FIELD_NUMBER: _ClassVar[int]
    max_megapixels: float
    max_megabytes: float
    max_queued: int
    def __init__(self, max_megapixels: _Optional[float] = ..., max_megabytes: _Optional[float] = ..., max_queued: _Optional[int] = ...) -> None: ...
