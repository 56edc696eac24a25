"""Compress one chunk of an object. The numbers in `METHODS` are stored, so they never change."""

import bz2
import importlib
import lzma
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import zstandard

AUTO = "auto"
UNCOMPRESSED = 0

_SMALLEST = 128
_SAMPLE = 8192
_WIDTH_SHIFT = 4  # a method's high four bits hold the width of regrouped items, less one


class Method(NamedTuple):
    compress: Callable[[memoryview], Any]
    expand: Callable[[Any, memoryview], None]  # fills the target exactly, or fails


def _zstd_compress(data: memoryview) -> bytes:
    return zstandard.ZstdCompressor(level=1).compress(data)


def _zstd_expand(data: Any, target: memoryview) -> None:
    """Straight into its place, with no copy between."""
    reader = zstandard.ZstdDecompressor().stream_reader(data)
    if reader.readinto(target) != len(target) or reader.read(1):
        raise ValueError("it expands to another length")


def _copying(expand: Callable[[Any, int], Any]) -> Callable[[Any, memoryview], None]:
    """`expand` is given the size that its result should have, and never makes much more."""

    def expand_into(data: Any, target: memoryview) -> None:
        target[:] = expand(data, len(target))

    return expand_into


def _cramjam_method(name: str) -> Method:
    def codec() -> Any:
        return getattr(importlib.import_module("cramjam"), name)

    def expand(data: Any, size: int) -> memoryview:
        target = bytearray(size)
        return memoryview(target)[: codec().decompress_into(data, target)]

    return Method(lambda data: memoryview(codec().compress(data)), _copying(expand))


METHODS = {
    1: Method(_zstd_compress, _zstd_expand),
    2: Method(
        lambda data: zlib.compress(data, 3), _copying(lambda data, size: zlib.decompressobj().decompress(data, size))
    ),
    3: Method(bz2.compress, _copying(lambda data, size: bz2.BZ2Decompressor().decompress(data, size))),
    4: Method(
        lambda data: lzma.compress(data, preset=1),
        _copying(lambda data, size: lzma.LZMADecompressor().decompress(data, size)),
    ),
    5: _cramjam_method("lz4"),
    6: _cramjam_method("snappy"),
}
NAMES = {
    AUTO: 1,
    "none": UNCOMPRESSED,
    "zstd": 1,
    "gzip": 2,
    "zip": 2,
    "bz2": 3,
    "xz": 4,
    "lzma": 4,
    "lz4": 5,
    "snappy": 6,
}


def compress(chunk: memoryview, name: str, width: int) -> tuple[int, Any]:
    """The method's number and the bytes to store. A chunk that would hardly shrink is left as it is.

    `width` is the size of the chunk's items, if they are numbers. Regrouped into all their first bytes, then all their
    second bytes and so on, numbers mostly compress several times faster, and further too.
    """
    number = NAMES[name]
    if number == UNCOMPRESSED or len(chunk) < _SMALLEST:
        return UNCOMPRESSED, chunk
    best_width = 1
    if len(chunk) >= 8 * _SAMPLE:
        middle = len(chunk) // (2 * _SAMPLE) * _SAMPLE  # rounded, so that the sample starts with a whole item
        sample = chunk[middle : middle + _SAMPLE]
        widths = (1, width) if width in (2, 4, 8) and len(chunk) % width == 0 else (1,)
        size, best_width = min((len(_zstd_compress(_regroup(sample, each))), each) for each in widths)
        worthwhile_ratio = 0.6 if name == AUTO else 0.8
        if size > _SAMPLE * worthwhile_ratio:
            return UNCOMPRESSED, chunk
    compressed = METHODS[number].compress(_regroup(chunk, best_width))
    if len(compressed) >= len(chunk):
        return UNCOMPRESSED, chunk
    return number | (best_width - 1) << _WIDTH_SHIFT, compressed


def expand(method: int, data: Any, target: memoryview) -> None:
    """Fill `target` with the chunk that `compress` was given."""
    width_less_one, number = divmod(method, 1 << _WIDTH_SHIFT)
    if number == UNCOMPRESSED:
        target[:] = data
        return
    if not width_less_one:
        METHODS[number].expand(data, target)
        return
    import numpy as np

    content = np.empty(len(target), np.uint8)
    METHODS[number].expand(data, content.data)
    items = np.frombuffer(target, np.uint8).reshape(-1, width_less_one + 1)
    for position, group in enumerate(content.reshape(width_less_one + 1, -1)):
        items[:, position] = group


def _regroup(chunk: memoryview, width: int) -> memoryview:
    if width == 1:
        return chunk
    import numpy as np

    return np.frombuffer(chunk, np.uint8).reshape(-1, width).T.ravel().data
