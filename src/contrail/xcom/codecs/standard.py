"""The standard library's value types."""

import ipaddress
import pathlib
import re
import uuid
from decimal import Decimal
from fractions import Fraction

from contrail.xcom.codecs import Codec, bulk, simple

_SPELLED_BY_STR = (
    Decimal,
    pathlib.PosixPath,
    pathlib.PurePosixPath,
    pathlib.PureWindowsPath,
    ipaddress.IPv4Address,
    ipaddress.IPv4Interface,
    ipaddress.IPv4Network,
    ipaddress.IPv6Address,
    ipaddress.IPv6Interface,
    ipaddress.IPv6Network,
)


def _text_column(kind: type) -> Codec:
    return bulk.simple_column_of(kind.__name__, lambda values: [list(map(str, values))], lambda texts: map(kind, texts))


CODECS = [
    *(simple(kind.__name__, kind, lambda value: [str(value)], kind) for kind in _SPELLED_BY_STR),
    simple("UUID", uuid.UUID, lambda value: [value.bytes], lambda raw: uuid.UUID(bytes=raw)),
    simple("Fraction", Fraction, lambda value: [value.numerator, value.denominator], Fraction),
    simple("Pattern", re.Pattern, lambda value: [value.pattern, int(value.flags)], re.compile),
    *(_text_column(kind) for kind in _SPELLED_BY_STR),
    bulk.simple_column_of(
        "UUID", lambda values: [bulk.pack_typed(values)], lambda packed: bulk.unpack_typed(packed, uuid.UUID)
    ),
]
