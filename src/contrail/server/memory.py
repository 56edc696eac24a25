"""Give the memory of a large answer back to the system, since a server runs for long."""

import ctypes
import gc

from contrail.server.source import StoreSource

LARGE_ANSWER_SECONDS = 0.3
"""Of CPU time. A quicker answer has not used much memory."""


def give_back(source: object) -> None:
    if isinstance(source, StoreSource):
        source.store.free_memory()
    # Only a full collection empties Python's lists of spare objects, each of which may keep a whole block in use.
    gc.collect()
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # glibc keeps what was freed until it is asked
    if trim:
        trim(0)
