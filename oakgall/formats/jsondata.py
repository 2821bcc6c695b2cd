"""The contract's messages as JSON: every key is present, and a message that is not set is null."""

import json
from functools import cache
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct

from oakgall.v1.page_pb2 import Point


def to_data(message: Any) -> Any:
    # Not json_format: it leaves unset messages out, and takes ten times as long over a page's thousands of points.
    if isinstance(message, Point):
        return {"x": message.x, "y": message.y}
    if isinstance(message, Struct):
        return json_format.MessageToDict(message)
    if not isinstance(message, Message):
        return message
    data: dict[str, Any] = {}
    for name, shape in _shapes(message.DESCRIPTOR):
        value = getattr(message, name)
        if shape == "map":
            data[name] = {key: to_data(value[key]) for key in sorted(value)}
        elif shape == "list":
            data[name] = [to_data(each) for each in value]
        else:
            data[name] = value if shape == "scalar" else to_data(value) if message.HasField(name) else None
    return data


def to_json(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode()


def shape_of(field: FieldDescriptor) -> str:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return "map"
    return "list" if field.is_repeated else "message" if field.message_type else "scalar"


@cache
def _shapes(descriptor: Descriptor) -> list[tuple[str, str]]:
    return [(field.name, shape_of(field)) for field in descriptor.fields]
