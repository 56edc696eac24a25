"""Write a large answer's JSON in pieces, since the whole text may take more memory than the answer."""

import secrets
from collections.abc import Callable, Iterator
from typing import Any

_ITEMS_AT_ONCE = 500


def long_lists(answer: Any) -> dict[str, list[Any]]:
    if not isinstance(answer, dict):
        return {}
    return {key: value for key, value in answer.items() if isinstance(value, list) and len(value) > _ITEMS_AT_ONCE}


def json_pieces(answer: Any, encode: Callable[[Any], bytes]) -> Iterator[bytes]:
    """Joined, they are `encode(answer)`, with or without indentation."""
    lists = long_lists(answer)
    if not lists:
        yield encode(answer)
        return
    placeholder = secrets.token_hex()
    outline = encode(answer | {key: [placeholder] for key in lists})
    *openings, end = outline.split(encode(placeholder))
    for opening, items in zip(openings, lists.values(), strict=True):
        before = opening.rstrip()
        for start in range(0, len(items), _ITEMS_AT_ONCE):
            # In a list of lists, the items are indented as deep as in the answer.
            text = encode([items[start : start + _ITEMS_AT_ONCE]])
            inner = text.split(b"[", 2)[2].rsplit(b"]", 2)[0]
            yield before + inner.rstrip()
            before = b","
    yield end
