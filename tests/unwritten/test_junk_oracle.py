"""Every byte of a result that changes with the junk is marked, and few others are."""

import random

import numpy as np
import pytest
from junk_oracle import Oracle, cube_kernel, vector_kernel


@pytest.mark.parametrize(
    "kernel",
    [vector_kernel(random.Random(1), 14, 3, 1), cube_kernel(np.int8)],
    ids=["vector cores", "cube"],
)
def test_what_varies_is_marked(kernel, tmp_path):
    counts = Oracle(kernel, 1, tmp_path).campaign(30)
    assert 0 < counts["marked"] < counts["elements"]
    assert counts["steady"] < counts["marked"] / 20
