"""A value to a stream of bytes, and back.

The stream is the attachments, then the value's tree in MessagePack, then the tree's length (8 bytes). Bulk data, such
as an array's memory, is attached as it is met, so that it is never copied whole. Whatever MessagePack has no exact
type for is an extension: its code names a family of codecs, and its content is the codec's name and the value's parts.
A long container is stored as a column, which is an extension too.
"""

import contextlib
import enum
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import ormsgpack

from contrail.support.errors import ContrailError
from contrail.support.garbage_collection import collector_paused
from contrail.xcom import codecs
from contrail.xcom.airflow_services import AirflowServices
from contrail.xcom.codecs import columns, subclasses
from contrail.xcom.codecs.bulk import SHORTEST
from contrail.xcom.codecs.columns import SCALARS
from contrail.xcom.codecs.content import Span
from contrail.xcom.errors import UnloadableClass, UnstorableValue, XComError
from contrail.xcom.plain import MAX_PACKED_SIZE, PACK_OPTIONS, pack_native

MAX_DEPTH = 200

Sink = Callable[[memoryview, int], object]
"""Takes the next bytes, and the size of an item if they are an array of numbers, or else 1."""

_Parts = TypeVar("_Parts")

_ALIGNMENT = 64
_LONG_BYTES = 2**20
_MAX_COLUMN_DEPTH = 60  # a column takes more of Python's stack for each level than single items do
_TOO_DEEP = f"it contains itself, or is nested more than {MAX_DEPTH} levels deep. Flatten it."


class Encoder:
    """Writes one value to `sink`."""

    def __init__(self, sink: Sink, airflow: AirflowServices, *, is_trial: bool = False) -> None:
        self.airflow = airflow
        self._sink = sink
        self._is_trial = is_trial
        self._refused: dict[type, str] = {}  # why each class cannot be loaded, which is slow to find out
        self._key_texts: dict[int, tuple[Any, dict[str, Any]]] = {}  # with the dict, which keeps its id in use
        self.class_names: dict[type, Any] = {}
        self.position = 0
        self._depth = 0
        self._uses_columns = True
        self._is_in_column = False
        self._is_writing = False

    def encode(self, value: Any) -> None:
        try:
            with collector_paused():
                self.finish(self._pack_tree(self._to_tree(value)))
        except RecursionError:
            raise UnstorableValue(_TOO_DEEP) from None

    def finish(self, tree: bytes) -> None:
        self.write(tree)
        self.write(len(tree).to_bytes(8, "little"))

    def pack_items(self, items: list[Any], label: Callable[[int], str]) -> bytes:
        """The items as MessagePack, with `label` naming an item, by its index, in an error."""
        return self._pack_tree(self._items_to_tree(items, lambda _, index: label(index), None))

    def attach(self, pieces: Iterable[Any], width: int = 1) -> Span:
        with self.attachment() as span:
            for piece in pieces:
                self.write(piece, width)
        return span

    @contextlib.contextmanager
    def attachment(self) -> Iterator[Span]:
        """Everything written inside is one attachment. The span is complete afterwards."""
        self.write(bytes(-self.position % _ALIGNMENT))  # padding, since arrays are read in place
        span = [self.position]
        yield span
        span.append(self.position - span[0])

    def write(self, data: Any, width: int = 1) -> int:
        view = memoryview(data)
        if view.nbytes:
            self._is_writing = True
            self._sink(view.cast("B"), width)
            self._is_writing = False
            self.position += view.nbytes
        return view.nbytes

    def _to_tree(self, value: Any) -> Any:
        """The value as a tree of MessagePack's types. `_pack_tree` sees to the rare text or integer that is not."""
        kind: type = type(value)
        if kind in SCALARS or (kind is bytes and len(value) < _LONG_BYTES):
            return value
        if self._depth >= MAX_DEPTH:
            raise UnstorableValue(_TOO_DEEP)
        self._depth += 1
        try:
            if kind is list:
                return self._items_to_tree(value, _index_label, None)
            if kind is dict:
                tree = self._dict_to_tree(value)
                if tree is not None:
                    return tree
            if kind is columns.Column:
                return self._pack_column(value)
            if kind is not tuple and subclasses.extends_builtin(kind):
                return self._subclass_to_tree(value)
            family, codec = codecs.for_type(kind, self.airflow)
            return self._extension(family, codec, self._split(codec.split, value), value)
        finally:
            self._depth -= 1

    def _subclass_to_tree(self, value: Any) -> Any:
        """An instance of a built-in type's subclass, for which no push fails."""
        kind: type = type(value)
        reason = self._refused.get(kind)
        if reason is None:
            try:
                family, codec = codecs.for_type(kind, self.airflow)
                parts = self._split(codec.split, value)
                if family == codecs.CLASSES:
                    self._check_state(codec, value)
            except UnloadableClass as error:
                reason = self._refused[kind] = error.reason
            except UnstorableValue as error:
                reason = error.reason
            else:
                return self._extension(family, codec, parts, value)
        return self._stand_in_to_tree(value, reason)

    def _check_state(self, codec: codecs.Codec, value: Any) -> None:
        """Try a subclass's attributes out, since what is written cannot be taken back."""
        from contrail.xcom.codecs.classes import state_beside_items

        state = state_beside_items(codec, value)
        # A trial makes no trials of its own, or nested values would take exponential time.
        if self._is_trial or SCALARS.issuperset(map(type, state)):
            return
        trial = Encoder(lambda data, width: None, self.airflow, is_trial=True)
        try:
            trial.encode(state)
        except UnstorableValue as error:
            raise UnstorableValue(f"one of its attributes cannot be stored: {error.reason}") from None

    def _stand_in_to_tree(self, value: Any, reason: str) -> Any:
        """The nearest thing to the value that needs no class to be loaded."""
        kind: type = type(value)
        if isinstance(value, enum.Enum):
            family, codec = codecs.SUBCLASSES, codecs.by_name(codecs.SUBCLASSES, "member")
            outcome = "its plain value in a task that has not imported its class"
        elif subclasses.has_fields(value):
            family, codec = codecs.CLASSES, codecs.by_name(codecs.CLASSES, "row")
            outcome = subclasses.AS_NEW_ROW
        else:
            builtin = subclasses.as_builtin(value)
            subclasses.warn_once(kind, f"a plain {type(builtin).__name__}", reason)
            return self._to_tree(builtin)
        subclasses.warn_once(kind, outcome, reason)
        return self._extension(family, codec, self._split(codec.split, value), value)

    def _extension(self, family: int, codec: codecs.Codec, parts: list[Any], whole: Any) -> ormsgpack.Ext:
        tree = self._items_to_tree(parts, codec.label, whole, codec.has_keys)
        return ormsgpack.Ext(family, self._pack_tree([codec.name, tree]))

    def _key_to_tree(self, key: Any, mapping: Any) -> Any:
        """Airflow's default backend takes any key, as its text."""
        try:
            return self._to_tree(key)
        except UnstorableValue as error:
            if self._is_in_column:  # the fault may be the column's, so the items are tried one by one first
                raise
            text = str(key)
            _, keys = self._key_texts.setdefault(id(mapping), (mapping, {}))
            if text in mapping or keys.setdefault(text, key) is not key:  # an item would be lost
                raise
            kind: type = type(key)
            subclasses.warn_once(kind, "text where it is a dict's key", error.reason)
            return text

    def _split(self, split: Callable[[Any, "Encoder"], _Parts], value: Any) -> _Parts:
        try:
            return split(value, self)
        except (ContrailError, RecursionError, MemoryError):
            raise
        except Exception as error:  # from a library, or from a user's `serialize`
            name = codecs.class_name(type(value))
            failure = f"{type(error).__name__}: {error}"
            raise UnstorableValue(f"a {name} cannot be stored ({failure}). Convert it to plain data.") from error

    def _dict_to_tree(self, mapping: dict[Any, Any]) -> Any:
        """None if a key needs a codec."""
        if len(mapping) >= SHORTEST:
            if self._is_native(mapping):
                return mapping
            if column := self._column_to_tree(columns.split_dict, mapping):
                return column
        for key in mapping:
            if type(key) not in SCALARS:
                return None
        tree = {}
        try:
            for key, item in mapping.items():
                tree[key] = item if type(item) in SCALARS else self._to_tree(item)
        except UnstorableValue as error:
            error.path = codecs.key_label(key) + error.path
            raise
        return tree

    def _items_to_tree(
        self, items: list[Any], label: Callable[[Any, int], str], whole: Any, has_keys: bool = False
    ) -> Any:
        if len(items) >= SHORTEST:
            if self._is_native(items):
                return items
            if column := self._column_to_tree(columns.split, items):
                return column
        tree: list[Any] = []
        try:
            for item in items:
                if type(item) in SCALARS:
                    tree.append(item)
                elif has_keys and len(tree) % 2 == 0:
                    tree.append(self._key_to_tree(item, whole))
                else:
                    tree.append(self._to_tree(item))
        except UnstorableValue as error:
            error.path = label(whole, len(tree)) + error.path
            raise
        return tree

    def _column_to_tree(
        self, split: Callable[[Any, "Encoder"], columns.Column | None], items: Any
    ) -> ormsgpack.Ext | None:
        """None if the items are to be stored one by one."""
        if not self._uses_columns or self._depth > _MAX_COLUMN_DEPTH:
            return None
        if self._is_in_column:
            return self._pack_column(self._split(split, items))
        self._is_in_column = True
        try:
            return self._pack_column(self._split(split, items))
        except (UnstorableValue, RecursionError):
            if self._is_writing:  # the stream is broken off, so nothing can follow
                raise
            # Only one by one can an item be named in an error, or be given a stand-in.
            self._uses_columns = False
            return None
        finally:
            self._is_in_column = False

    def _pack_column(self, column: columns.Column | None) -> ormsgpack.Ext | None:
        if column is None:
            return None
        packed = self._pack_tree([column.codec_name, list(map(self._to_tree, column.parts))])
        if len(packed) > MAX_PACKED_SIZE:
            raise UnstorableValue("it is too large for one extension.")
        return ormsgpack.Ext(column.family, packed)

    def _pack_tree(self, tree: Any) -> bytes:
        try:
            packed = ormsgpack.packb(tree, option=PACK_OPTIONS)
            if len(packed) <= MAX_PACKED_SIZE:
                return packed
        except ormsgpack.MsgpackEncodeError:
            pass
        return ormsgpack.packb(self._wrap_unpackable(tree), option=PACK_OPTIONS)

    def _wrap_unpackable(self, tree: Any) -> Any:
        """Turn what MessagePack cannot hold into extensions: long integers, lone surrogates and huge texts."""
        if type(tree) is list:
            return list(map(self._wrap_unpackable, tree))
        if type(tree) is dict and all(map(_fits, tree)):
            return dict(zip(tree, map(self._wrap_unpackable, tree.values()), strict=True))
        if type(tree) is not dict and _fits(tree):
            return tree
        family, codec = codecs.for_type(type(tree), self.airflow)  # type: ignore[arg-type]
        return ormsgpack.Ext(family, self._pack_tree([codec.name, codec.split(tree, self)]))

    def _is_native(self, container: Any) -> bool:
        """Whether it can be packed as it is. For a long container, trying is quicker than looking at each item."""
        return pack_native(container, MAX_DEPTH - self._depth) is not None


def _index_label(_: object, index: int) -> str:
    return f"[{index}]"


def _fits(leaf: Any) -> bool:
    if type(leaf) is str:
        return len(leaf) < _LONG_BYTES and _is_valid_unicode(leaf)
    return type(leaf) is not int or -(2**63) <= leaf < 2**64


def _is_valid_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


class Decoder:
    """Reads the value in `content`. Arrays come back as views of that memory."""

    def __init__(self, content: memoryview, airflow: AirflowServices) -> None:
        self.airflow = airflow
        self.classes: dict[tuple[str, str], type] = {}
        self._content = content
        self._failure: BaseException | None = None

    def decode(self) -> Any:
        tree_size = int.from_bytes(self._content[-8:], "little")
        tree = self._content[-8 - tree_size : -8]
        with collector_paused():
            return self.unpack(tree)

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
