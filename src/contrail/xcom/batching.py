"""Group the rows of a long pull, so that only a few megabytes of their objects are in memory at a time."""

from collections.abc import Iterator
from typing import Any

from contrail.xcom.locations import looks_like_stock_url
from contrail.xcom.reference import Reference

_BATCH_BYTES = 8 * 2**20


def batches(rows: list[Any]) -> Iterator[list[Any]]:
    batch: list[Any] = []
    total = 0
    for stored in rows:
        if reference := Reference.from_stored(stored):
            size = reference.bytes
        elif isinstance(stored, str) and looks_like_stock_url(stored):
            size = _BATCH_BYTES  # the stock backend's rows do not tell a size
        else:
            size = 0
        if batch and total + size > _BATCH_BYTES:
            yield batch
            batch = []
            total = 0
        batch.append(stored)
        total += size
    if batch:
        yield batch
