import array
import collections
import ipaddress
import pathlib
import re
import types
import uuid
from decimal import Decimal
from fractions import Fraction

import pytest

from tests.xcom.support import assert_same

VALUES = [
    *(0, -(2**63) - 1, 2**64, -(10**400), True, -0.0, float("nan"), float("-inf"), 1e22, 1 - 2j, ...),
    *("", "я\0\U0001f600", "\ud800", "\ud83d\ude00", "é" * 2**20 + "\udc00", b"", b"\xff" * 2**21, bytearray(b"a")),
    *((), set(), frozenset({(1, frozenset({2}))}), range(1, 10**30, 3), slice(None, "z")),
    {1: "int", "1": "str", None: 0, 1.5: 0, b"1": 0, False: 0},
    {(1, 2): "tuple", 2**70: "long", "\ud800": "surrogate"},
    {"z": 1, "a": 2},
    [bytearray(b"a")] * 100,
    [{(1, 2): 3}] * 100,
    {"__classname__": "os.system", "__version__": 1, "__data__": "true"},
    collections.OrderedDict(b=1, a=2),
    collections.Counter("abca"),
    collections.defaultdict(list, a=[1]),
    collections.defaultdict(None, a=1),
    collections.ChainMap({"a": 1}, {"a": 2}),
    collections.UserDict(a=(1,)),
    types.MappingProxyType({"a": 1}),
    types.SimpleNamespace(a={1}),
    array.array("d", [1.5, 2]),
    memoryview(b"abcdefgh").cast("I"),
    *(Decimal("1.10"), Decimal("0." + "1234567890" * 9), Decimal("-0E+3"), Decimal("sNaN"), Fraction(1, 3)),
    *(uuid.UUID(int=7), pathlib.Path("/a/b"), pathlib.PureWindowsPath("c:/a"), re.compile("a+", re.I)),
    *(ipaddress.ip_address("::1"), ipaddress.ip_network("10.0.0.0/8"), ipaddress.ip_interface("10.0.0.1/8")),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_value_comes_back(round_trip, value):
    assert_same(round_trip(value), value)
    assert_same(round_trip({"in": [value]}), {"in": [value]})


def test_deque_keeps_its_bound(round_trip):
    assert round_trip(collections.deque([1, 2], maxlen=2)).maxlen == 2
