"""The Open Inference Protocol's gRPC response, as Seldon puts it on Kafka, in the shape of its REST twin."""

from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

_Field = descriptor_pb2.FieldDescriptorProto
_CONTENTS = ("bool", "int32", "int64", "uint32", "uint64", "float", "double", "bytes")  # Fields 1 to 8.
_MESSAGES = {  # Of each field: its number, name and type, with * if it repeats.
    "Contents": [(i, f"{type_}s", f"{type_}*") for i, type_ in enumerate(_CONTENTS, 1)],
    "Tensor": [
        (1, "name", "string"),
        (2, "datatype", "string"),
        (3, "shape", "int64*"),
        (5, "contents", "Contents"),
    ],
    "Response": [
        (1, "model_name", "string"),
        (2, "model_version", "string"),
        (3, "id", "string"),
        (5, "outputs", "Tensor*"),
        (6, "raw_output_contents", "bytes*"),
    ],
}
_DTYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{bits}": f"<{code}{bits // 8}"
    for name, code in (("INT", "i"), ("UINT", "u"))
    for bits in (8, 16, 32, 64)
}


def _response_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="response.proto", syntax="proto3")
    for message, fields in _MESSAGES.items():
        added = file.message_type.add(name=message).field
        for number, name, given in fields:
            type_ = given.removesuffix("*")
            field = added.add(name=name, number=number)
            field.label = _Field.LABEL_OPTIONAL if type_ == given else _Field.LABEL_REPEATED
            if type_ in _MESSAGES:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{type_}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{type_.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Response"))


_Response = _response_class()


def read_response(record: bytes) -> dict[str, Any] | None:
    try:
        response = _Response.FromString(record)
        raw = response.raw_output_contents or [None] * len(response.outputs)
        outputs = [
            {"name": tensor.name, "shape": list(tensor.shape), "data": _data(tensor, contents)}
            for tensor, contents in zip(response.outputs, raw, strict=True)
        ]
    except (DecodeError, ValueError):
        return None
    names = {key: getattr(response, key) or None for key in ("model_name", "model_version", "id")}
    return names | {"outputs": outputs} if outputs else None


def _data(tensor: Any, raw: bytes | None) -> list[Any]:
    if raw is None:
        return [item for _, items in tensor.contents.ListFields() for item in items]
    if tensor.datatype in _DTYPES:
        return np.frombuffer(raw, _DTYPES[tensor.datatype]).tolist()
    texts, start = [], 0
    while tensor.datatype == "BYTES" and start < len(raw):  # Each follows its length.
        end = start + 4 + int.from_bytes(raw[start : start + 4], "little")
        texts.append(raw[start + 4 : end])
        start = end
    return texts
