import pytest

import jumar
from jumar.device import streams


@pytest.fixture
def found():
    """The test's findings. It starts, and leaves, with no pending work."""

    def settle():
        for card in streams.CARDS:
            card.synchronize()
            card.default_stream.leftovers.clear()

    settle()
    with jumar.capture_findings() as captured:
        yield captured
    settle()
