import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab_cli.debugging.output_filter import OutputFilter

LINE_EDITING_OUTPUT = "(gdb) bt\b\b\x1b[K\x1b[1P\x1b[32mé\x1b[m\r\n"
FRAGMENTS = ["\x1b", "[", "]", "6n", "?1049h", "52;c;", "K", "\x10", "\n", "\r", "\x9b", "é", "text", "\a"]


def filter_chunks(chunks, allows_line_editing=True):
    return "".join(map(OutputFilter(allows_line_editing).filter_chunk, chunks))


def test_line_editing_is_kept_only_on_a_terminal():
    assert filter_chunks([LINE_EDITING_OUTPUT.encode()]) == LINE_EDITING_OUTPUT
    assert filter_chunks([LINE_EDITING_OUTPUT.encode()], allows_line_editing=False) == "(gdb) bté\n"


@pytest.mark.parametrize("sequence", ["\x1b[6n", "\x1b[?1049h", "\x1b[21t", "\x1b[>4;2m"])
def test_queries_and_mode_changes_are_removed(sequence):
    assert filter_chunks([f"a{sequence}b".encode()]) == "ab"


def test_runner_events_are_removed():
    assert filter_chunks([b'a\x10{"phase"', b': "run"}\r', b"\nb"]) == "ab"


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_output_is_safe_and_independent_of_chunk_boundaries(text):
    output = filter_chunks([text.encode()])
    assert filter_chunks(bytes([byte]) for byte in text.encode()) == output
    assert not re.search("[\x1b\x10\x9b]", output.replace("\x1b[K", ""))
