"""Classes as users define them."""

import collections
import dataclasses
import datetime as dt
import enum
import functools
import threading
from decimal import Decimal
from typing import Any, Generic, NamedTuple, TypeVar

import attrs
import pydantic

T = TypeVar("T")


class Colour(enum.Enum):
    RED = (255, 0, 0)
    GREEN = (0, 255, 0)


class Status(str, enum.Enum):
    OK = "ok"


class Level(enum.IntEnum):
    HIGH = 3


class Access(enum.Flag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass
class Box:
    content: Any


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: int
    y: int


@dataclasses.dataclass
class Cents:
    amount: int
    doubled: int = dataclasses.field(init=False)

    def __post_init__(self):
        self.amount *= 100
        self.doubled = 2 * self.amount

    @functools.cached_property
    def lock(self):
        return threading.Lock()


@dataclasses.dataclass
class Page(Generic[T]):
    items: list[T]


@dataclasses.dataclass
class Failure(Exception):
    code: int


class Outer:
    @dataclasses.dataclass
    class Inner:
        number: int


@attrs.frozen(cache_hash=True)
class Tag:
    _name: str = attrs.field(converter=lambda name: f"#{name}")


@attrs.define(slots=False)
class Job:
    tags: frozenset
    started: dt.datetime


class Line(pydantic.BaseModel):
    price: Decimal
    sku: str = pydantic.Field(alias="SKU")


class Order(pydantic.BaseModel, extra="allow"):
    lines: list[Line]
    link: pydantic.HttpUrl | None = None
    token: pydantic.SecretStr | None = None
    note: str = "none"
    _seen: int = 0


class Batch(pydantic.BaseModel, Generic[T]):
    items: list[T]
    sent: dt.datetime | None = None


class Pair(NamedTuple):
    left: Any
    right: Any


class Name(str):
    pass


class Rows(list):
    pass


class Record(collections.OrderedDict):
    pass


class Temperature:
    __version__ = 2

    def __init__(self, degrees, version=None):
        self.degrees, self.version = degrees, version

    def serialize(self):
        return {"degrees": self.degrees}

    @staticmethod
    def deserialize(data, version):
        return Temperature(data["degrees"], version)


class Opaque:
    pass
