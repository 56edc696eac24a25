"""Damage to a stored value is always an error that names it."""

import base64
import re

import numpy as np
import pytest

from contrail.xcom.errors import DamagedValue, MissingObject, XComError
from tests.xcom.support import file_of, make_xcoms, push, url_of

VALUE = {"numbers": np.arange(20), "text": "abc" * 20}
SETTINGS = [
    *({"compression": name} for name in ("none", "zstd", "gzip", "bz2", "xz", "lz4", "snappy")),
    {"key_function": f"{__name__}.key_function"},
]


def key_function(dag_id, key_id):
    return "only", b"k" * 32


@pytest.fixture(params=SETTINGS, ids=lambda settings: settings.get("compression", "encrypted"))
def xcoms(tmp_path, request):
    return make_xcoms(tmp_path, **request.param)


def assert_refused(xcoms, stored, content, reason=""):
    file_of(stored).write_bytes(content)
    with pytest.raises(DamagedValue, match=f"{re.escape(url_of(stored))}: .*{reason}"):
        xcoms.pull(stored)


def test_a_flip_in_any_byte_is_noticed(xcoms):
    stored = push(xcoms, VALUE)
    content = file_of(stored).read_bytes()
    for position in range(len(content)):
        for bit in range(8) if position < 48 else [position % 8]:
            flipped = bytearray(content)
            flipped[position] ^= 1 << bit
            assert_refused(xcoms, stored, flipped)


def test_a_cut_at_any_length_is_noticed(xcoms):
    stored = push(xcoms, VALUE)
    content = file_of(stored).read_bytes()
    for length in range(len(content)):
        assert_refused(xcoms, stored, content[:length], "truncated")
    assert_refused(xcoms, stored, content + b"\0", "longer")


def test_another_valid_object_in_its_place_is_noticed(xcoms):
    stored, other = push(xcoms, "aaaa"), push(xcoms, "bbbb")
    assert_refused(xcoms, stored, file_of(other).read_bytes(), "altered")


def test_chunks_in_another_order_are_noticed(tmp_path):
    xcoms = make_xcoms(tmp_path, compression="none")
    stored = push(xcoms, np.arange(2**18))
    content, start, size = file_of(stored).read_bytes(), 9, 17 + 2**20
    first, second = content[start : start + size], content[start + size : start + 2 * size]
    assert_refused(xcoms, stored, content[:start] + second + first + content[start + 2 * size :], "checksum differs")


def test_a_deleted_object_is_named(xcoms):
    stored = push(xcoms, VALUE)
    file_of(stored).unlink()
    with pytest.raises(MissingObject, match=f"{re.escape(url_of(stored))}: it does not exist"):
        xcoms.pull(stored)


def test_an_altered_row_is_noticed():
    stored = push(make_xcoms(), (1, 2))
    data = stored["__data__"]
    flipped = base64.b64encode(base64.b64decode(data["data"])[:-1] + b"\1").decode()
    for change in (
        {"data": flipped},
        {"data": "?"},
        {"bytes": 1},
        {"bytes": -1},
        {"bytes": "1"},
        {"checksum": "0"},
        {"bytes": 2**62},
    ):
        with pytest.raises(XComError, match=r"altered|truncated"):
            make_xcoms().pull(stored | {"__data__": data | change})
