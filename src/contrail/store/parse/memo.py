"""Remember what was read from a text, since a job sends the same schema, mapping and SQL with every run."""

from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec import Raw

from contrail.store.database import ids

Result = TypeVar("Result")

_BYTES_PER_ENTRY = 500


class Memo(Generic[Result]):
    """Bounded by the size of its texts, unlike `lru_cache`, since one may take megabytes. When full, it starts anew."""

    def __init__(self, read: Callable[[bytes], Result], megabytes: int = 12) -> None:
        self._read = read
        self._budget = megabytes << 20
        self._results: dict[int, Result] = {}
        self._size = 0

    def get(self, text: bytes | Raw) -> Result:
        key, results = ids.digest(text), self._results
        if key not in results:
            if self._size > self._budget:
                self._results, self._size = {}, 0
            self._size += len(text) + _BYTES_PER_ENTRY
            results[key] = self._read(bytes(text))
        return results[key]
