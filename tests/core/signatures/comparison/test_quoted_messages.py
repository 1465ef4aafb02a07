"""Tests the comparison of a message that is quoted on one line, without its exception type."""

import pytest

from crashlab.patterns.normalization import normalize_message
from crashlab.signatures.comparison.messages import relate_messages

MESSAGE = "Got invalid dimensions for input: audio for the following indices"


@pytest.mark.parametrize(
    ("quoted_message", "is_same"),
    [
        (f"{MESSAGE} index: 1 Got: 9 Expected: 4", True),
        (f"{MESSAGE.replace('audio', 'mask')} index: 1 Got: 9 Expected: 4", False),
        (f"Fail: {MESSAGE} index: 1 Got: 9 Expected: 4", False),
    ],
)
def test_only_an_omitted_type_is_ignored(quoted_message, is_same):
    messages = ([normalize_message(text)] for text in (quoted_message, f"InvalidArgument: {MESSAGE}"))
    assert (relate_messages(*messages) == "same") == is_same
