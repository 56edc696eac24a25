"""Ids are hashes of what they name, so every replica gives the same id to the same thing without asking."""

import msgspec
from xxhash import xxh3_64_intdigest

_encode = msgspec.msgpack.encode


def digest(content: bytes | msgspec.Raw) -> int:
    return xxh3_64_intdigest(content) >> 1


def key(*parts: object) -> int:
    return xxh3_64_intdigest(_encode(parts)) >> 1


def name_id(namespace: str, name: str) -> int:
    """The id of a canonical dataset name."""
    return key("dataset", namespace, name)


def job_id(namespace: str, name: str) -> int:
    return key("job", namespace, name)


def namespace_id(namespace: str) -> int:
    return key("namespace", namespace)


def text_key(text: str) -> int:
    """Finds a tag, an owner or a column by an index, in any letter case and at any length."""
    return key(text.casefold())


def public(identifier: int) -> str:
    """An id for JSON, whose readers may round a number of this size. `int(text, 16)` reads it back."""
    return f"{identifier:016x}"
