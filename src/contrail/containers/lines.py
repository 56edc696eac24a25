"""The lines in which a summary leaves a container. A pod has only its log for them, so they are sealed.

    #contrail:B          a Python has begun, so any earlier summary is not the whole story
    #contrail:P<base64>  a piece of a summary
    #contrail:E<base64>  its last piece

The summary is compressed, combined with a SHAKE-256 stream of the key and a nonce, and signed with HMAC-SHA-256. The
standard library has no cipher of its own, and the image may have nothing else.
"""

import base64
import hashlib
import hmac
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MAX_SEALED_BYTES = 4 * 2**20
MAX_SUMMARY_BYTES = 32 * 2**20
BEGUN = b"#contrail:B\n"

_PIECE_CHARACTERS = 4_000  # a pipe keeps a write of this size in one piece
_LONGEST_LINE = 2**20
_NONCE_BYTES = 16
_SIGNATURE_BYTES = 32
_LINE = re.compile(rb"#contrail:([BPE])([A-Za-z0-9+/=]{0,4000})\r?$")
_TIME_STAMP = re.compile(rb"(?:\d{4}-\d\d-\d\dT\S+ )?")


class Unreadable(ValueError):
    pass


class Heard(NamedTuple):
    sealed: bytes | None
    """The last summary."""
    is_cut_short: bool
    """Whether a Python went on after it."""


def of_summary(summary: bytes, key: str) -> list[bytes]:
    nonce = os.urandom(_NONCE_BYTES)
    body = nonce + _combined(zlib.compress(summary), key, nonce)
    text = base64.b64encode(_signature(body, key) + body)
    *pieces, last = (text[start : start + _PIECE_CHARACTERS] for start in range(0, len(text), _PIECE_CHARACTERS))
    return [*(b"#contrail:P%s\n" % piece for piece in pieces), b"#contrail:E%s\n" % last]


def hear(chunks: Iterable[bytes]) -> Heard:
    """Pick our lines out of a log of any length."""
    heard = Heard(None, is_cut_short=False)
    pieces = bytearray()
    for line in _split(chunks):
        found = _LINE.search(line)
        if found is None:
            continue
        if len(pieces) <= MAX_SEALED_BYTES:
            pieces += found[2]
        if found[1] == b"E":
            heard = Heard(bytes(pieces), is_cut_short=False)
        else:
            heard = heard._replace(is_cut_short=True)
        if found[1] != b"P":
            pieces.clear()
    return heard


def unseal(sealed: bytes, key: str) -> bytes:
    if len(sealed) > MAX_SEALED_BYTES:
        raise Unreadable("is too large")
    try:
        signed = base64.b64decode(sealed)
        signature, body = signed[:_SIGNATURE_BYTES], signed[_SIGNATURE_BYTES:]
        if not hmac.compare_digest(signature, _signature(body, key)):
            raise ValueError
        unpacker = zlib.decompressobj()
        summary = unpacker.decompress(_combined(body[_NONCE_BYTES:], key, body[:_NONCE_BYTES]), MAX_SUMMARY_BYTES)
    except (ValueError, zlib.error):
        raise Unreadable("is damaged") from None
    if not unpacker.eof:
        raise Unreadable("is too large")
    return summary


def without_ours(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A log as it would have been. One of our lines may follow text that lacked its line break."""
    for line in _split(chunks):
        found = _LINE.search(line)
        if found is None:
            yield line
        elif not _TIME_STAMP.fullmatch(line[: found.start()]):
            yield line[: found.start()] + b"\n"


def _split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from (line + b"\n" for line in whole)
        if len(rest) > _LONGEST_LINE:
            yield rest
            rest = b""
    if rest:
        yield rest


def _combined(content: bytes, key: str, nonce: bytes) -> bytes:
    stream = hashlib.shake_256(b"stream" + key.encode() + nonce).digest(len(content))
    return (int.from_bytes(content, "big") ^ int.from_bytes(stream, "big")).to_bytes(len(content), "big")


def _signature(body: bytes, key: str) -> bytes:
    return hmac.digest(key.encode(), body, "sha256")
