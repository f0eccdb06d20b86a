"""The marks of an allocation, against an array that holds one for each byte."""

import numpy as np
import pytest

from jumar.ir.outcome import Footprint
from jumar.machine.memory import Marks

ADDRESS, UNWRITTEN, TAINTED = 1 << 30, 2 << 29 | 1, 3 << 29 | 2


def loaded(marks, size):
    starts, values = np.array([ADDRESS]), np.zeros(size, np.uint32)
    marks.load(starts.ctypes.data, 1, size, 1, values.ctypes.data)
    return values


@pytest.mark.parametrize("size", [3 << 10, 130 << 10, 70_001])
def test_writes_of_whole_kibibytes_and_of_odd_bytes(size):
    for seed in range(20):
        random = np.random.default_rng(seed)
        marks, expected = Marks(ADDRESS, size, UNWRITTEN), np.full(size, UNWRITTEN, np.uint32)
        for _ in range(12):
            grain = random.choice([1, 1024], p=[0.1, 0.9])
            low, high = sorted(int(each) for each in random.integers(size // grain + 1, size=2) * grain)
            mark = int(random.choice([0, UNWRITTEN, TAINTED], p=[0.8, 0.1, 0.1]))
            if low < high:
                marks.fill(Footprint(low, high), mark)
                expected[low:high] = mark
            assert np.array_equal(loaded(marks, size), expected), seed
            assert marks.is_clean == (not expected.any())
