"""The shapes in /openapi.json. Those of pages and engines are derived from the contract."""

from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from pydantic import BaseModel, Field, create_model

from oakgall.formats.catalogue import FORMATS
from oakgall.formats.jsondata import shape_of
from oakgall.v1.page_pb2 import Page
from oakgall.v1.stage_pb2 import Description
from oakgall_gateway.rendering import ZIP

PROBLEM = "application/problem+json"
BINARY = {"type": "string", "format": "binary"}
REFERENCE = "#/components/schemas/{model}"
# Routes read these themselves, after they have asked who is calling.
BODIES: list[type[BaseModel]] = []

_SCALARS = {
    FieldDescriptor.CPPTYPE_STRING: str,
    FieldDescriptor.CPPTYPE_INT32: int,
    FieldDescriptor.CPPTYPE_DOUBLE: float,
    FieldDescriptor.CPPTYPE_BOOL: bool,
}


def json_content(shape: type[BaseModel]) -> dict[str, Any]:
    BODIES.append(shape)
    return {"application/json": {"schema": {"$ref": REFERENCE.format(model=shape.__name__)}}}


def json_body(shape: type[BaseModel]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": json_content(shape)}}


def files_of(*media_types: str) -> dict[str, Any]:
    return {"description": "OK", "content": {each: {"schema": BINARY} for each in media_types}}


@cache
def _model_of(message: Descriptor) -> Any:
    if message.full_name == "google.protobuf.Struct":
        return dict[str, Any]
    fields: dict[str, Any] = {field.name: (_type_of(field), ...) for field in message.fields}
    return create_model(message.name, **fields)


def _list_of(single: Any) -> Any:
    return list.__class_getitem__(single)


def _type_of(field: FieldDescriptor) -> Any:
    shape, message = shape_of(field), field.message_type
    if message and shape == "map":
        value = message.fields_by_name["value"]
        return dict.__class_getitem__((str, _model_of(value.message_type) if value.message_type else _type_of(value)))
    single = _model_of(message) if message else _SCALARS[field.cpp_type]
    return _list_of(single) if shape == "list" else single | None if message else single


class Problem(BaseModel):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="Names the cause.")
    request_id: str


class Status(BaseModel):
    status: str


_FILES = {
    media: {"schema": BINARY} for media in (*(each.media_type for each in FORMATS.values()), ZIP) if "json" not in media
}
_OTHER_FORMATS: Any = {"openapi_extra": {"content": {**_FILES, "application/ld+json": {"schema": {"type": "object"}}}}}
Pages = create_model("Pages", __config__=_OTHER_FORMATS, pages=_list_of(_model_of(Page.DESCRIPTOR)))
Engines = create_model("Engines", stages=_list_of(_model_of(Description.DESCRIPTOR)), unavailable=dict[str, str])

PROBLEMS: dict[Any, Any] = {
    status: {"description": meaning, "content": {PROBLEM: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
    for status, meaning in {
        400: "Something in the request is unknown or malformed.",
        401: "The API key is missing or not valid.",
        403: "The key's role, the Host, the Origin or a prefix is not allowed.",
        404: "There is no such thing, or it belongs to another owner.",
        409: "The state of the job or the model does not allow this, or the edit is stale.",
        413: "Past a limit on size.",
        422: "A file cannot be read, or a stage lacks what it needs.",
        429: "Past the key's limit; see Retry-After.",
        500: "An engine or the gateway failed.",
        503: "A service, the database or the storage is busy or down; see Retry-After.",
        504: "A service was too slow.",
    }.items()
}
# gunicorn gives this answer, before the application sees the request.
PROBLEMS[414] = {"description": "The URL is over 4 kB.", "content": {"text/html": {"schema": {"type": "string"}}}}
