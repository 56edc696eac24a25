"""The standard library's value types."""

import ipaddress
import pathlib
import re
import uuid
from decimal import Decimal
from fractions import Fraction

from contrail.xcom.codecs import simple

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

CODECS = [
    *(simple(kind.__name__, kind, lambda value: [str(value)], kind) for kind in _SPELLED_BY_STR),
    simple("UUID", uuid.UUID, lambda value: [value.bytes], lambda raw: uuid.UUID(bytes=raw)),
    simple("Fraction", Fraction, lambda value: [value.numerator, value.denominator], Fraction),
    simple("Pattern", re.Pattern, lambda value: [value.pattern, int(value.flags)], re.compile),
]
