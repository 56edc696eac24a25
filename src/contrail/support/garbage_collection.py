"""Keep Python's garbage collector out of work that makes many objects and no garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Each collection would walk the new objects again, and a full one the whole heap."""
    # Only the thread that switches it on again may switch it off, or two of them could leave it off for good.
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
