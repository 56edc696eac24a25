"""The values of the XCom benchmark that are made of many Python objects. Each function takes their number."""

import dataclasses
import datetime as dt
import random
import uuid
from decimal import Decimal

import pydantic

START = dt.datetime(2020, 1, 1, tzinfo=dt.timezone.utc)


@dataclasses.dataclass
class Item:
    id: int
    name: str
    price: float
    in_stock: bool


class ItemModel(pydantic.BaseModel):
    id: int
    name: str
    price: float
    in_stock: bool


@dataclasses.dataclass(frozen=True)
class Order:
    id: int
    placed: dt.datetime
    total: Decimal
    items: list[Item]
    note: str | None


def plain_dict(count):
    return {"rows": [{"id": number, "label": f"row-{number}"} for number in range(count)]}


def items(count, kind=Item):
    return [kind(id=n, name=f"item-{n}", price=n / 7, in_stock=n % 3 == 0) for n in range(count)]


def models(count):
    return items(count, ItemModel)


def orders(count):
    return [
        Order(n, START + dt.timedelta(seconds=n), Decimal(n) / 100, items(n % 4), None if n % 5 else "gift")
        for n in range(count)
    ]


def records(count):
    return [{"id": uuid.UUID(int=n), "at": START + dt.timedelta(seconds=n), "n": n} for n in range(count)]


def frame_of(cells):
    import pandas as pd

    return pd.DataFrame({"id": range(len(cells)), "cell": pd.Series(cells, dtype=object)})


def dates(count):
    days = random.Random(1).choices(range(3650), k=count)
    return frame_of([START.date() + dt.timedelta(days=day) for day in days])


def arrays(count):
    import numpy as np

    return frame_of(list(np.random.default_rng(1).random((count, 8))))


def bare_frame_of(cells):
    return frame_of(cells)[["cell"]]


def regular_dates(count):
    """With no other column and a short cycle, Parquet shrinks this to almost nothing: the stock backend's best case."""
    return bare_frame_of([START.date() + dt.timedelta(days=n % 365) for n in range(count)])


def dates_with_gaps(count):
    return bare_frame_of([None if n % 5 == 0 else START.date() + dt.timedelta(days=n % 365) for n in range(count)])


def ragged_arrays(count):
    """Another best case of the stock backend."""
    import numpy as np

    return bare_frame_of([None if n % 9 == 0 else np.arange(n % 11) for n in range(count)])


def decimals(count):
    return frame_of([None if n % 10 == 0 else Decimal(n).scaleb(-2) for n in range(count)])


MAKERS = {
    "dict": plain_dict,
    **{make.__name__: make for make in (items, models, orders, records, decimals)},
    **{make.__name__: make for make in (dates, regular_dates, dates_with_gaps, arrays, ragged_arrays)},
}
