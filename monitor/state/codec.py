"""Values as bytes: MessagePack with NumPy arrays, behind a checksum."""

from functools import partial
from typing import Any

import lz4.block
import msgspec
import numpy as np
import xxhash

_PLAIN, _COMPRESSED = 1, 2
_WORTH_COMPRESSING = 2048  # Bytes.


def _encode(compress: bool, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        code, raw = _PLAIN, value.tobytes()
        if compress and len(raw) >= _WORTH_COMPRESSING:
            # Every item's first byte, then every second: those are alike.
            planes = np.frombuffer(raw, np.uint8).reshape(-1, value.itemsize).T
            code, raw = _COMPRESSED, lz4.block.compress(planes.tobytes())
        return msgspec.msgpack.Ext(code, msgspec.msgpack.encode((value.dtype.str, value.shape, raw)))
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"cannot store {type(value)}")


def _decode(code: int, data: memoryview) -> Any:
    dtype, shape, raw = msgspec.msgpack.decode(data, type=tuple[str, list[int], bytearray])
    if code == _PLAIN:
        return np.frombuffer(raw, dtype).reshape(shape)
    planes = np.frombuffer(lz4.block.decompress(raw), np.uint8).reshape(np.dtype(dtype).itemsize, -1)
    return planes.T.copy().view(dtype).reshape(shape)


_ENCODERS = [msgspec.msgpack.Encoder(enc_hook=partial(_encode, compress)) for compress in (False, True)]
_DECODER = msgspec.msgpack.Decoder(ext_hook=_decode)


def pack(value: Any, seed: int = 0, *, compress: bool = True) -> bytes:
    """Tuples come back as lists, except as keys, and dataclasses as dicts."""
    body = _ENCODERS[compress].encode(value)
    return xxhash.xxh3_64_digest(body, seed) + body


def unpack(data: bytes, seed: int = 0) -> Any:
    body = memoryview(data)[8:]
    if xxhash.xxh3_64_digest(body, seed) != data[:8]:
        raise ValueError("a stored value does not match its checksum")
    return _DECODER.decode(body)


def digest(definition: Any) -> str:
    """A short name for a definition, which changes when the definition does."""
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(definition, order="sorted"))
