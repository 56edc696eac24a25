"""Remember what was read from a text, since a job sends the same schema, mapping and SQL with every run."""

from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec import Raw

from contrail.store import ids

Result = TypeVar("Result")

_BUDGET_BYTES = 48 << 20
_BYTES_PER_ENTRY = 500


class Memo(Generic[Result]):
    """Bounded by size, unlike `lru_cache`, since one text may take megabytes. When it is full, it starts anew."""

    def __init__(self, read: Callable[[bytes], Result]) -> None:
        self._read = read
        self._results: dict[int, Result] = {}
        self._size = 0

    def get(self, text: bytes | Raw) -> Result:
        key = ids.digest(text)
        try:
            return self._results[key]
        except KeyError:
            if self._size > _BUDGET_BYTES:
                self._results, self._size = {}, 0
            self._size += len(text) + _BYTES_PER_ENTRY
            self._results[key] = result = self._read(bytes(text))
            return result
