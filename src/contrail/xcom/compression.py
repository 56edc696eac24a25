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

_SAMPLE = 8192


class Method(NamedTuple):
    compress: Callable[[memoryview], Any]
    expand: Callable[[Any, int], Any]  # given the size that the result should have, and never much more


def _zstd_compress(data: memoryview) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_content_size=False).compress(data)


def _cramjam_method(name: str) -> Method:
    def codec() -> Any:
        return getattr(importlib.import_module("cramjam"), name)

    def expand(data: Any, size: int) -> memoryview:
        target = bytearray(size)
        return memoryview(target)[: codec().decompress_into(data, target)]

    return Method(lambda data: memoryview(codec().compress(data)), expand)


METHODS = {
    1: Method(_zstd_compress, lambda data, size: zstandard.ZstdDecompressor().decompress(data, max_output_size=size)),
    2: Method(lambda data: zlib.compress(data, 3), lambda data, size: zlib.decompressobj().decompress(data, size)),
    3: Method(bz2.compress, lambda data, size: bz2.BZ2Decompressor().decompress(data, size)),
    4: Method(
        lambda data: lzma.compress(data, preset=1), lambda data, size: lzma.LZMADecompressor().decompress(data, size)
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


def compress(chunk: memoryview, name: str) -> tuple[int, Any]:
    """The method's number and the bytes to store. A chunk that would hardly shrink is left as it is."""
    number = NAMES[name]
    if number == UNCOMPRESSED or not _is_worth_trying(chunk, 0.6 if name == AUTO else 0.9):
        return UNCOMPRESSED, chunk
    compressed = METHODS[number].compress(chunk)
    return (number, compressed) if len(compressed) < len(chunk) else (UNCOMPRESSED, chunk)


def _is_worth_trying(chunk: memoryview, ratio: float) -> bool:
    if len(chunk) < 8 * _SAMPLE:
        return len(chunk) >= 128
    middle = len(chunk) // 2
    return len(_zstd_compress(chunk[middle : middle + _SAMPLE])) < ratio * _SAMPLE
