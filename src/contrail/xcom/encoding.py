"""A value to a stream of bytes, and back.

The stream is the attachments, then the value's tree in MessagePack, then the tree's length (8 bytes). Bulk data, such
as an array's memory, is attached as it is met, so that it is never copied whole. Whatever MessagePack has no exact
type for is an extension: its code names a family of codecs, and its content is the codec's name and the value's parts.
"""

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ormsgpack

from contrail.xcom import codecs
from contrail.xcom.errors import UnstorableValue, XComError
from contrail.xcom.host import Host
from contrail.xcom.plain import PACK_OPTIONS, pack_native

MAX_DEPTH = 200

Sink = Callable[[memoryview, int], object]
"""Takes the next bytes, and the size of an item if they are an array of numbers, or else 1."""

Span = list[int]
"""The offset and length of an attachment."""

_ALIGNMENT = 64
_LONG_TEXT = 2**20
_LONG_CONTAINER = 64
_ALWAYS_NATIVE = frozenset({float, bool, type(None)})
_TOO_DEEP = f"it contains itself, or is nested more than {MAX_DEPTH} levels deep. Flatten it."


class Encoder:
    """Writes one value to `sink`."""

    def __init__(self, sink: Sink, host: Host) -> None:
        self.host = host
        self._sink = sink
        self.position = 0
        self._depth = 0

    def encode(self, value: Any) -> None:
        try:
            self.finish(self.pack(value))
        except RecursionError:
            raise UnstorableValue(_TOO_DEEP) from None

    def finish(self, tree: bytes) -> None:
        self.write(tree)
        self.write(len(tree).to_bytes(8, "little"))

    def pack(self, value: Any) -> bytes:
        return ormsgpack.packb(self._lower(value), option=PACK_OPTIONS)

    def pack_items(self, items: list[Any], label: Callable[[int], str]) -> bytes:
        """Like `pack`, with `label` naming an item, by its index, in an error."""
        return self._pack_if_long(items) or ormsgpack.packb(self._lower_items(items, label), option=PACK_OPTIONS)

    def attach(self, pieces: Iterable[Any], width: int = 1) -> Span:
        with self.attachment() as span:
            for piece in pieces:
                self.write(piece, width)
        return span

    @contextlib.contextmanager
    def attachment(self) -> Iterator[Span]:
        """Everything written inside is one attachment. The span is complete afterwards."""
        self.write(bytes(-self.position % _ALIGNMENT))
        span = [self.position]
        yield span
        span.append(self.position - span[0])

    def write(self, data: Any, width: int = 1) -> int:
        view = memoryview(data)
        if view.nbytes:
            self._sink(view.cast("B"), width)
            self.position += view.nbytes
        return view.nbytes

    def _lower(self, value: Any) -> Any:
        """The value as a tree of what MessagePack keeps exactly."""
        kind: type = type(value)
        if _is_native_leaf(value, kind):
            return value
        if self._depth >= MAX_DEPTH:
            raise UnstorableValue(_TOO_DEEP)
        if (kind is list or kind is dict) and self._pack_if_long(value):
            return value
        self._depth += 1
        try:
            if kind is list:
                return self._lower_items(value, "[{}]".format)
            if kind is dict and all(_is_native_leaf(key, type(key)) for key in value):
                items = self._lower_items(value.values(), lambda index: codecs.key_label(list(value)[index]))
                return dict(zip(value, items, strict=True))
            family, codec = codecs.for_type(kind, self.host)
            parts = self._split(codec, value)
            if not self._pack_if_long(parts):
                parts = self._lower_items(parts, lambda index: codec.label(value, index))
            return ormsgpack.Ext(family, ormsgpack.packb([codec.name, parts], option=PACK_OPTIONS))
        finally:
            self._depth -= 1

    def _split(self, codec: codecs.Codec, value: Any) -> list[Any]:
        try:
            return codec.split(value, self)
        except (XComError, RecursionError, MemoryError):
            raise
        except Exception as error:  # from a library, or from a user's `serialize`
            failure = f"{type(error).__name__}: {error}"
            advice = "Convert it to plain data."
            raise UnstorableValue(
                f"a {codecs.class_name(type(value))} cannot be stored ({failure}). {advice}"
            ) from error

    def _lower_items(self, items: Iterable[Any], label: Callable[[int], str]) -> list[Any]:
        lowered: list[Any] = []
        try:
            for item in items:
                lowered.append(item if _is_native_leaf(item, type(item)) else self._lower(item))
        except UnstorableValue as error:
            error.path = label(len(lowered)) + error.path
            raise
        return lowered

    def _pack_if_long(self, container: Any) -> bytes | None:
        return pack_native(container, MAX_DEPTH - self._depth - 1) if len(container) >= _LONG_CONTAINER else None


def _is_native_leaf(value: Any, kind: type) -> bool:
    if kind is str:
        return len(value) < _LONG_TEXT and (value.isascii() or _is_valid_unicode(value))
    if kind is int:
        return bool(-(2**63) <= value < 2**64)
    return kind in _ALWAYS_NATIVE or (kind is bytes and len(value) < _LONG_TEXT)


def _is_valid_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


class Decoder:
    """Reads the value in `content`. Arrays come back as views of that memory."""

    def __init__(self, content: memoryview, host: Host) -> None:
        self.host = host
        self._content = content
        self._failure: BaseException | None = None

    def decode(self) -> Any:
        tree = self._content[-8 - int.from_bytes(self._content[-8:], "little") : -8]
        # The collector would scan the new containers again and again, which takes longer than making them.
        pauses_collector = len(tree) > 2**16 and gc.isenabled()
        if pauses_collector:
            gc.disable()
        try:
            return self.unpack(tree)
        finally:
            if pauses_collector:
                gc.enable()

    def view(self, span: Span) -> memoryview:
        return self._content[span[0] : span[0] + span[1]]

    def unpack(self, packed: bytes | memoryview) -> Any:
        try:
            return ormsgpack.unpackb(packed, ext_hook=self._join, option=ormsgpack.OPT_NON_STR_KEYS)
        except ormsgpack.MsgpackDecodeError as error:
            # ormsgpack replaces a hook's exception with one that says nothing.
            failure = self._failure or XComError(f"it is not in a format that this release knows ({error})")
        raise failure

    def _join(self, family: int, packed: bytes) -> Any:
        try:
            name, parts = self.unpack(packed)
            return codecs.by_name(family, name).join(parts, self)
        except BaseException as error:
            self._failure = error
            raise
