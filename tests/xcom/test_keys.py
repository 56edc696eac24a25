import base64
import json

import pytest

from contrail.storage.connections import Connection
from contrail.xcom.errors import DamagedValue, XComError
from contrail.xcom.locations import Origin
from tests.xcom.support import ORIGIN, FakeAirflow, file_of, make_xcoms, push

OLD, NEW, FINANCE = (base64.b64encode(letter * 32).decode() for letter in (b"o", b"n", b"f"))
SECRET = "PLANTED_SECRET"


def with_keys(path, password, threshold=0, **extra):
    airflow = FakeAirflow(connections={"keys": Connection("keys", password=password, extra=extra)})
    return make_xcoms(path, airflow, key_conn_id="keys", compression="none", threshold=threshold)


def test_neither_object_nor_row_holds_the_value_in_clear(tmp_path):
    offloaded = push(with_keys(tmp_path, NEW), SECRET)
    assert SECRET.encode() not in file_of(offloaded).read_bytes() + json.dumps(offloaded).encode()
    inline = push(with_keys(tmp_path, NEW, threshold=4096), SECRET)
    assert SECRET.encode() not in base64.b64decode(inline["__data__"]["data"]) + json.dumps(inline).encode()
    assert with_keys(tmp_path, NEW).pull_many([offloaded, inline]) == [SECRET, SECRET]


def test_what_airflow_must_read_is_not_encrypted(tmp_path):
    assert with_keys(tmp_path, NEW).push({"followed": ["a"]}, ORIGIN, keep_readable=True) == {"followed": ["a"]}


def test_rotation_writes_with_the_first_key_and_reads_with_any(tmp_path):
    before, rotated = push(with_keys(tmp_path, OLD), 1), with_keys(tmp_path, f" {NEW},\r\n{OLD}\n")
    after = push(rotated, 2)
    assert rotated.pull_many([before, after]) == [1, 2]
    assert with_keys(tmp_path, NEW).pull(after) == 2
    with pytest.raises(XComError, match=f"{file_of(before).name}: connection 'keys' no longer holds its key"):
        with_keys(tmp_path, NEW).pull(before)


def test_a_dag_can_have_keys_of_its_own(tmp_path):
    xcoms = with_keys(tmp_path, NEW, dag_secrets={"finance_*": FINANCE})
    own, common = push(xcoms, 1, Origin("finance_daily", "r", "t")), push(xcoms, 2)
    assert xcoms.pull_many([own, common]) == [1, 2]
    with pytest.raises(XComError, match="no longer holds its key"):
        with_keys(tmp_path, NEW).pull(own)


def test_one_key_still_encrypts_each_dag_differently(tmp_path):
    stored = push(with_keys(tmp_path, NEW), 1)
    stored["__data__"]["dag_id"] = "another"
    with pytest.raises(DamagedValue, match="encryption key"):
        with_keys(tmp_path, NEW).pull(stored)


def test_values_from_before_encryption_stay_readable_and_encrypted_ones_need_a_key(tmp_path):
    assert with_keys(tmp_path, NEW).pull(push(make_xcoms(tmp_path), 1)) == 1
    with pytest.raises(XComError, match="it is encrypted, but neither"):
        make_xcoms(tmp_path).pull(push(with_keys(tmp_path, NEW), 1))


@pytest.mark.parametrize("password", [None, SECRET, base64.b64encode(b"short").decode()])
def test_bad_key_fails_the_push_without_being_printed(tmp_path, password):
    with pytest.raises(XComError, match=r"onnection 'keys'") as caught:
        push(with_keys(tmp_path, password), 1)
    assert SECRET not in str(caught.value)


calls = []


def kms(dag_id, key_id):
    calls.append((dag_id, key_id))
    return key_id or "wrapped-key", b"k" * 32


def test_function_is_asked_once_for_each_key(tmp_path):
    calls.clear()
    writer, reader = (make_xcoms(tmp_path, key_function=f"{__name__}.kms") for _ in range(2))
    assert reader.pull_many([push(writer, 1), push(writer, 2)]) == [1, 2]
    assert calls == [("dag", None), ("dag", "wrapped-key")]


@pytest.mark.parametrize(
    ("name", "message"),
    [("no.such.function", "cannot be imported"), ("operator.eq", "must return"), ("operator.add", "raised TypeError")],
)
def test_bad_function_is_named(tmp_path, name, message):
    with pytest.raises(XComError, match=f"{name}.* {message}"):
        push(make_xcoms(tmp_path, key_function=name), 1)
