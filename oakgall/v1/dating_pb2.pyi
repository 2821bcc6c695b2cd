from oakgall.v1 import page_pb2 as _page_pb2
from oakgall.v1 import stage_pb2 as _stage_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EstimateDateRequest(_message.Message):
    __slots__ = ("image", "page", "engine")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    image: _stage_pb2.Image
    page: _page_pb2.Page
    engine: _stage_pb2.EngineChoice
    def __init__(self, image: _Optional[_Union[_stage_pb2.Image, _Mapping]] = ..., page: _Optional[_Union[_page_pb2.Page, _Mapping]] = ..., engine: _Optional[_Union[_stage_pb2.EngineChoice, _Mapping]] = ...) -> None: ...

class EstimateDateResponse(_message.Message):
    __slots__ = ("page",)
    PAGE_FIELD_NUMBER: _ClassVar[int]
    page: _page_pb2.Page
    def __init__(self, page: _Optional[_Union[_page_pb2.Page, _Mapping]] = ...) -> None: ...

class DatingServiceDescribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DatingServiceDescribeResponse(_message.Message):
    __slots__ = ("description",)
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    description: _stage_pb2.Description
    def __init__(self, description: _Optional[_Union[_stage_pb2.Description, _Mapping]] = ...) -> None: ...
