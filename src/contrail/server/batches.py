"""Cut a batch into its events, also where some of them are not valid JSON."""

import itertools
import re
from collections.abc import Iterator

import msgspec
from fastapi import HTTPException

MAX_BATCH_EVENTS = 100_000

_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_TOKEN = re.compile(rb'"[^"]*"|[][{},]')


def split(body: bytes) -> list[bytes]:
    try:
        elements: list[msgspec.Raw] | list[bytes] = _ELEMENTS.decode(body)
    except msgspec.ValidationError:
        raise HTTPException(400, "a batch is a JSON array of events") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # One event's NaN, broken text or endless nesting must not cost the others their place.
        elements = list(itertools.islice(_by_brackets(body.strip()), MAX_BATCH_EVENTS + 1))
    if len(elements) > MAX_BATCH_EVENTS:
        raise HTTPException(413, f"a batch holds at most {MAX_BATCH_EVENTS:,} events")
    return list(map(bytes, elements))


def _by_brackets(body: bytes) -> Iterator[bytes]:
    """Cut at the commas of the outermost array, without parsing what stands between them."""
    plain = _ESCAPE.sub(b"__", body)
    if plain.startswith(b"[") and plain.count(b'"') % 2 == 0:
        depth, start = 0, 1
        for token in _TOKEN.finditer(plain):
            if token[0] in (b"[", b"{"):
                depth += 1
            elif token[0] in (b"]", b"}"):
                depth -= 1
            elif token[0] == b"," and depth == 1:
                yield body[start : token.start()]
                start = token.end()
            if depth == 0:
                break
        if depth == 0 and token.end() == len(body):
            yield body[start:-1]
            return
    raise HTTPException(400, "a batch is a JSON array of events, and this one's brackets or quotes do not pair up")
