"""Python's own containers, numbers and text."""

import array
import collections
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType, SimpleNamespace
from typing import Any

from contrail.xcom.codecs import Codec, exactly, key_label, simple
from contrail.xcom.codecs.content import Reader, Writer
from contrail.xcom.errors import UnstorableValue

_FACTORIES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        bool,
        bytes,
        dict,
        float,
        frozenset,
        int,
        list,
        set,
        str,
        tuple,
        collections.Counter,
        collections.deque,
    )
}


def _flatten(mapping: Mapping[Any, Any]) -> list[Any]:
    return list(itertools.chain.from_iterable(mapping.items()))


def _pairs(parts: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(parts[::2], parts[1::2], strict=True)


def _pair_label(mapping: Mapping[Any, Any], index: int) -> str:
    return key_label(list(mapping)[index // 2]) if index % 2 else f".keys()[{index // 2}]"


def _mapping(kind: type, build: Callable[[dict[Any, Any]], Any]) -> Codec:
    return Codec(
        kind.__name__,
        exactly(kind),
        lambda value, _: _flatten(value),
        lambda parts, _: build(dict(_pairs(parts))),
        _pair_label,
        has_keys=True,
    )


def _collection(kind: type, label: str) -> Codec:
    return Codec(
        kind.__name__,
        exactly(kind),
        lambda value, _: list(value),
        lambda parts, _: kind(parts),
        lambda _, index: label.format(index),
    )


def _binary(kind: type) -> Codec:
    return Codec(
        kind.__name__,
        exactly(kind),
        lambda value, out: out.attach([value]),
        lambda span, source: kind(source.view(span)),
    )


def _split_text(text: str, out: Writer) -> list[Any]:
    step = 2**20
    return out.attach(text[start : start + step].encode(errors="surrogatepass") for start in range(0, len(text), step))


def _split_defaultdict(value: "collections.defaultdict[Any, Any]", _: Writer) -> list[Any]:
    name = getattr(value.default_factory, "__name__", "")
    if value.default_factory is not _FACTORIES.get(name):
        raise UnstorableValue("its factory is not a built-in type, such as list.")
    return [*_flatten(value), name]


def _split_memoryview(view: memoryview, out: Writer) -> list[Any]:
    content = view.tobytes()
    try:
        _cast(memoryview(content), view.format, list(view.shape or ()))
    except (TypeError, ValueError):
        raise UnstorableValue("a memoryview of this format cannot be made again. Push `bytes(value)`.") from None
    return [out.attach([content]), view.format, list(view.shape or ())]


def _cast(view: memoryview, item_format: Any, shape: list[int]) -> Any:
    return view.cast(item_format) if len(shape) == 1 else view.cast(item_format, shape)


def _join_array(parts: list[Any], source: Reader) -> Any:
    type_code, byte_order, span = parts
    items = array.array(type_code)
    items.frombytes(source.view(span))
    if byte_order != sys.byteorder:
        items.byteswap()
    return items


CODECS = [
    _collection(tuple, "[{}]"),
    _collection(set, "{{...}}"),
    _collection(frozenset, "{{...}}"),
    _mapping(dict, lambda items: items),
    _mapping(collections.OrderedDict, collections.OrderedDict),
    _mapping(collections.Counter, collections.Counter),
    _mapping(MappingProxyType, MappingProxyType),
    Codec(
        "defaultdict",
        exactly(collections.defaultdict),
        _split_defaultdict,
        lambda parts, _: collections.defaultdict(_FACTORIES.get(parts[-1]), _pairs(parts[:-1])),
        _pair_label,
        has_keys=True,
    ),
    simple("deque", collections.deque, lambda value: [list(value), value.maxlen], collections.deque),
    simple("ChainMap", collections.ChainMap, lambda value: list(value.maps), collections.ChainMap),
    simple("UserDict", collections.UserDict, lambda value: [value.data], collections.UserDict),
    simple("UserList", collections.UserList, lambda value: [value.data], collections.UserList),
    simple("UserString", collections.UserString, lambda value: [value.data], collections.UserString),
    simple("SimpleNamespace", SimpleNamespace, lambda value: [vars(value)], lambda items: SimpleNamespace(**items)),
    simple("range", range, lambda value: [value.start, value.stop, value.step], range),
    simple("slice", slice, lambda value: [value.start, value.stop, value.step], slice),
    simple("complex", complex, lambda value: [value.real, value.imag], complex),
    simple("ellipsis", type(...), lambda _: [], lambda: ...),
    simple(
        "int",
        int,
        lambda value: [value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)],
        lambda digits: int.from_bytes(digits, "little", signed=True),
    ),
    Codec("str", exactly(str), _split_text, lambda span, source: str(source.view(span), "utf-8", "surrogatepass")),
    _binary(bytes),
    _binary(bytearray),
    Codec(
        "memoryview",
        exactly(memoryview),
        _split_memoryview,
        lambda parts, source: _cast(source.view(parts[0]), parts[1], parts[2]),
    ),
    Codec(
        "array",
        exactly(array.array),
        lambda value, out: [value.typecode, sys.byteorder, out.attach([value.tobytes()])],
        _join_array,
    ),
]
