"""The bytes that an indexing operator declares."""

import numpy as np
import pytest

from jumar.acl.operators.selections import footprint
from jumar.device.views import View
from jumar.ir.records import SPAN_WORDS

ALL, PICKS = slice(None), np.array([2, 0, -1])
MASK = np.arange(12).reshape(3, 4) % 5 == 0


def bytes_of(found):
    spans = np.frombuffer(found.spans, np.int64).reshape(-1, SPAN_WORDS)[:, :2]
    runs = spans.tolist() or [(0, found.high - found.low)]
    return {found.low + start + at for start, length in runs for at in range(length)}


@pytest.mark.parametrize(
    "strides", [(20, 5, 5, 1), (50, 8, 99, 1), (1, 3, 0, 12), (0, 5, 1, 1), (4, 1, 7, 0)]
)
@pytest.mark.parametrize(
    "key", [(PICKS,), (ALL, PICKS), (PICKS, PICKS), (MASK,), (ALL, ALL, ALL, PICKS), (PICKS[:0],)]
)
def test_the_bytes_are_those_of_the_picked_elements(strides, key):
    shape = (3, 4, 1, 5)
    numbers = np.lib.stride_tricks.as_strided(np.arange(7, 200), shape, [8 * step for step in strides])
    expected = {2 * number + byte for number in numbers[key].ravel().tolist() for byte in (0, 1)}
    assert bytes_of(footprint(View(None, 7, shape, strides, 2), key)) == expected


def test_whole_slices_are_not_taken_apart_into_elements():
    side = 2**20
    found = footprint(View(None, 0, (4, side, side), (side**2, side, 1), 4), (np.array([2, 1]),))
    assert (found.low, found.high, found.spans) == (4 * side**2, 12 * side**2, b"")
