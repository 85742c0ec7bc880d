import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from vicinal.persistence.container import read_model_file, write_model_file
from vicinal.persistence.packing import pack, unpack


@dataclass
class Box:
    content: object


def take_apart(box):
    return "Box", vars(box)


def build(_, state):
    return Box(**state)


@pytest.fixture
def restored(tmp_path):
    def through_a_file(value):
        write_model_file(tmp_path / "m", *pack(value, take_apart))
        return unpack(*read_model_file(tmp_path / "m"), build)

    return through_a_file


plain = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.dates()
nested = st.recursive(
    plain,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
        | st.builds(Box, inner)
    ),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None)
@given(nested)
def test_plain_values_come_back_with_their_types(value):
    manifest, arrays = pack(value, take_apart)
    assert repr(unpack(json.loads(json.dumps(manifest, allow_nan=False)), arrays, build)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        np.float32(0.1),
        np.float64("inf"),
        np.bool_(True),
        np.array(3),
        np.empty((0, 4), np.float32),
        np.arange(12, dtype=np.int16).reshape(3, 4)[:, ::2],
        np.array([True, False]),
        np.array(["ünï", ""]),
        np.array([date(2020, 1, 2), Decimal("1.50"), time(3), datetime(2020, 1, 2, tzinfo=UTC)]),
        pl.Series("label", [1, None], pl.UInt8),
        {"array": "not a tag"},
    ],
    ids=repr,
)
def test_other_values_come_back_with_their_types(restored, value):
    assert repr(restored(value)) == repr(value)


def test_an_array_keeps_its_order_and_may_be_written_to(restored):
    array = np.arange(6.0).reshape(2, 3).T
    copy = restored(array)
    np.testing.assert_array_equal(copy, array)
    assert copy.flags.f_contiguous
    assert copy.flags.writeable


def test_a_sparse_array_comes_back_and_a_malformed_one_is_refused(restored):
    matrix = csr_array(np.eye(3, 5, dtype=np.float32))
    np.testing.assert_array_equal(restored(matrix).toarray(), matrix.toarray(), strict=True)
    matrix.indices[0] = 99
    with pytest.raises(ValueError, match="must be < 5"):
        restored(matrix)


def test_equal_objects_are_stored_once():
    manifest, arrays = pack([Box(np.arange(9)) for _ in range(40)], take_apart)
    assert (len(manifest["objects"]), len(arrays)) == (1, 1)
    boxes = unpack(manifest, arrays, build)
    assert boxes[0] is boxes[39]
