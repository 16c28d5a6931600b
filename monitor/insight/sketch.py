"""The distribution of features in bounded memory, whatever their scale, offset or number of values.

A sketch is a tally of counts. From the top, a key holds: feature, kind, the leading bits of the value, a 1,
and zeros. For a number those bits are the float's own, for a category its hash's. Where a feature has too
many bins, bits are dropped from all of them, so a sketch depends on its values and not on their order.
As numbers lose bits, their hashes are counted in a few bins of kind TIES, where one common value stands out.
"""

from collections.abc import Iterable

import numpy as np

from monitor.columns import Array, run_starts
from monitor.windows.tally import Tally, gather, merge

MOST_BINS = 512
VALUE_BITS = 50
FEATURES = 1 << 11
NUMBER, CATEGORY, MISSING, TIES = range(4)
_VALUE = (1 << VALUE_BITS) - 1
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def head(feature: int, kind: int) -> int:
    return (4 * feature + kind) << VALUE_BITS


def _hashes(texts: Array) -> Array:
    """Zero bytes add nothing, so a hash does not depend on the width of the column."""
    words = texts.astype(f"S{-(-texts.itemsize // 8) * 8}").view(np.uint64).reshape(len(texts), -1)
    total = np.zeros(len(texts), np.uint64)
    for word in words.T[::-1]:
        total = (total ^ word) * _MIXER
        total ^= total >> np.uint64(29)
    return (total * _MIXER >> np.uint64(64 - VALUE_BITS)).view(np.int64)


def keys_of(feature: int, numbers: Array | None, texts: Array | None, size: int) -> Array:
    keys = np.full(size, head(feature, MISSING) | 1)
    if numbers is not None:
        bits = (numbers.clip(-1e300, 1e300) + 0.0).view(np.int64)
        ordered = (bits ^ (bits >> 63 & np.iinfo(np.int64).max)) >> 64 - VALUE_BITS
        np.copyto(
            keys, ordered + (head(feature, NUMBER) + (1 << VALUE_BITS - 1)) | 1, where=numbers == numbers
        )
    if texts is not None:
        np.copyto(keys, _hashes(texts) | head(feature, CATEGORY) | 1, where=texts != b"")
    return keys


def numbers_of(keys: Array) -> Array:
    """The middle of each bin."""
    ordered = (keys & _VALUE) - (1 << VALUE_BITS - 1) << 64 - VALUE_BITS
    values = (ordered ^ (ordered >> 63 & np.iinfo(np.int64).max)).view(np.float64)
    return np.where(np.abs(values) < 1e-300, 0, values)


def marker(sketch: Tally) -> int:
    """The bit that ends the keys of one feature and kind: half the width of its bins. 1 if none was lost."""
    return int(sketch.keys[0] & -sketch.keys[0]) if len(sketch.keys) else 1


def part(sketch: Tally, feature: int, kind: int) -> Tally:
    start, end = sketch.keys.searchsorted([head(feature, kind), head(feature, kind + 1)])
    return Tally(sketch.keys[start:end], sketch.sums[start:end])


def counted(keys: Array, counts: Array | None = None) -> Tally:
    """From sorted keys that may repeat."""
    starts = run_starts(keys).nonzero()[0]
    if counts is None or not len(keys):
        return Tally(keys[starts], np.diff(starts, append=len(keys)))
    return Tally(keys[starts], np.add.reduceat(counts, starts))


def coarsened(sketch: Tally, markers: Array | int) -> Tally:
    return counted(sketch.keys & -markers | markers, sketch.sums)


def combine(sketches: Iterable[Tally]) -> Tally:
    """Their sum, with as many bits as all of them have and as fit."""
    whole = keys, _ = merge(sketches)
    markers = keys & -keys
    if not len(keys) or (len(keys) <= MOST_BINS and markers.max() == 1):
        return whole
    first = run_starts(keys >> VALUE_BITS)
    owner = first.cumsum() - 1
    # Neighbours stay apart while the marker is below the highest bit in which they differ.
    highest = np.frexp(np.where(first[1:], 1, keys[1:] ^ keys[:-1]).astype(np.float64))[1] - 1
    joined = np.bincount(owner[1:] * VALUE_BITS + highest, minlength=first.sum() * VALUE_BITS)
    joined = joined.reshape(-1, VALUE_BITS)
    fitting = (joined.sum(axis=1, keepdims=True) - joined.cumsum(axis=1) < MOST_BINS).argmax(axis=1)
    wanted = np.maximum(1 << fitting, np.maximum.reduceat(markers, first.nonzero()[0]))[owner]
    losing = ((markers == 1) & (wanted > 1) & (keys >> VALUE_BITS & 3 == NUMBER)).nonzero()[0]
    hashes = (keys[losing].view(np.uint64) * _MIXER >> np.uint64(59)).view(np.int64)
    ties = gather((keys[losing] >> VALUE_BITS) + TIES << VALUE_BITS | 2 * hashes + 1, whole.sums[losing], 32)
    return merge([coarsened(whole, wanted), ties])
