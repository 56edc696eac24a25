"""Ids are hashes of what they name, so every replica gives the same id to the same thing without asking."""

import functools

import msgspec
from xxhash import xxh3_64_intdigest

_encode = msgspec.msgpack.encode
_OWN_BITS = (1 << 51) - 1


def digest(content: bytes | msgspec.Raw) -> int:
    return xxh3_64_intdigest(content) >> 1


def key(*parts: object) -> int:
    return xxh3_64_intdigest(_encode(parts)) >> 1


def near(other_id: int, own_hash: int) -> int:
    """An id that begins like another. The rows of one DAG change together, and so dirty only a few pages."""
    return other_id & ~_OWN_BITS | own_hash & _OWN_BITS


def name_id(namespace: str, name: str) -> int:
    """The id of a canonical dataset name."""
    return key("dataset", namespace, name)


@functools.lru_cache(maxsize=1 << 15)
def job_id(namespace: str, name: str) -> int:
    return near(key(namespace, name.partition(".")[0]), key("job", namespace, name))


def namespace_id(namespace: str) -> int:
    return key("namespace", namespace)


def origin_id(origin: str) -> int:
    return key("origin", origin)


def text_key(text: str) -> int:
    """Finds a tag, an owner or a column by an index, in any letter case and at any length."""
    return key(text.casefold())


def public(identifier: int) -> str:
    """An id for JSON, whose readers may round a number of this size. `int(text, 16)` reads it back."""
    return f"{identifier:016x}"
