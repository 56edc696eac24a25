import numpy as np
import pytest

from tests.xcom.support import assert_same

CUBE = np.arange(3_000_000, dtype="f8").reshape(2, 1500, 1000)
ALIGNED = np.dtype([("a", "u1"), ("b", ">f8", (2,)), ("c", [("d", "U2")])], align=True)
VALUES = {
    "empty": np.empty((0, 3)),
    "no dimensions": np.array(5, "i2"),
    "large": CUBE,
    "strided": CUBE[:, ::-1, ::2],
    "transposed": CUBE.transpose(1, 0, 2),
    "fortran": np.asfortranarray(CUBE[0]),
    "broadcast": np.broadcast_to(np.arange(3), (4, 3)),
    "read-only": np.frombuffer(b"abcd", "u1"),
    "dates": np.array(["2024-01-01", "NaT"], "M8[D]"),
    "structured": np.zeros(2, ALIGNED),
    "structured with objects": np.array([(1, {"a": (1,)})], [("n", "i4"), ("o", "O")]),
    "objects": np.array([[1, "a"], [None, (1, 2)]], object).T,
    "ragged": np.fromiter([np.arange(2), np.arange(2), [1, 2]], object),
    "many objects": np.array([f"s{number}" for number in range(70_000)], object),
    "masked": np.ma.array([1.5, 2], mask=[0, 1], fill_value=-1),
    "records": np.rec.array([(1, 2.5)], names="a,b"),
    "scalars": [np.float64(1), np.float16(2), np.longlong(3), np.bool_(1), np.str_("a"), np.bytes_(b"b"), np.str_("")],
    "time scalars": [np.datetime64("2024-01"), np.timedelta64(5, "ms"), np.complex64(1j), np.zeros(1, "i4,f4")[0]],
    "dtypes": [np.dtype("<U3"), ALIGNED],
}
if hasattr(np.dtypes, "StringDType"):
    VALUES["strings"] = np.array(["a", None], np.dtypes.StringDType(na_object=None))


@pytest.mark.parametrize("name", VALUES)
def test_array_comes_back_writable(round_trip, name):
    assert_same(round_trip(VALUES[name]), VALUES[name])


def test_layout_and_alignment_are_kept(round_trip):
    _, fortran = round_trip([np.zeros(100_001, "u1"), VALUES["fortran"]])
    assert fortran.flags.f_contiguous
    assert fortran.flags.aligned


def test_writing_to_one_array_leaves_the_others_alone(round_trip):
    array = np.zeros(100_000)
    first, second = round_trip([array, array])
    first[:] = 1
    assert not second.any()
