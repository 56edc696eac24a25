"""Find the keys that records share. Those are names, whereas the keys of a lone mapping may be anyone's data."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from contrail.privacy.given_names import pivoted_labels

MAX_RECORDS = 50
MAX_KEYS = 2_000
MAX_DEPTH = 6


def shared_keys(records: Iterable[Any], depth: int = MAX_DEPTH) -> set[str]:
    """The keys that at least half of them have, at any depth, if there is one that all have.

    >>> sorted(shared_keys([{"id": 1, "by": {"Ann": 2}}, {"id": 2, "by": {"Bo": 3}}]))
    ['by', 'id']
    """
    mappings = [record for record in islice(records, MAX_RECORDS) if isinstance(record, dict)]
    if not mappings or not depth or isinstance(mappings[0], Counter):  # whose keys are what was counted
        return set()
    counts = Counter(key for record in mappings for key in islice(record, MAX_KEYS))
    is_alike = len(mappings) > 1 and len(mappings) in counts.values()
    common = [key for key, count in counts.items() if is_alike and count >= max(2, len(mappings) / 2)]
    texts = [key for key in common if isinstance(key, str)]
    shared = set(texts) - pivoted_labels(texts)
    for key in islice(counts, MAX_KEYS):
        values = [record[key] for record in mappings if isinstance(record.get(key), dict | list)]
        if values:
            shared |= shared_keys(_flattened(values), depth - 1)
    return shared


def names_in_document(document: Any) -> set[str]:
    """Of parsed JSON, which may also be one of the forms that pandas writes a frame in."""
    if isinstance(document, list):
        return shared_keys(document)
    if not isinstance(document, dict):
        return set()
    if document.keys() >= {"columns", "data"} and isinstance(document["columns"], list):
        return {name for name in document["columns"] if isinstance(name, str)}
    if len(document) > 1 and all(map(_is_numbered_from_zero, document.values())):
        return set(document)
    return shared_keys([document])


def without_nulls(value: Any) -> Any:
    """A frame's rows have every key, also those that only one record had."""
    if isinstance(value, Mapping):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value[:MAX_RECORDS]] if isinstance(value, list) else value


def _is_numbered_from_zero(column: Any) -> bool:
    return isinstance(column, dict) and "0" in column


def _flattened(values: Sequence[Any]) -> Iterable[Any]:
    for value in values:
        yield from value if isinstance(value, list) else [value]
