import pytest

from crashlab.languages.java.parser import parse_java


def test_long_valid_source_is_parsed_completely():
    root = parse_java(b"List<List<Integer>> rows = List.of();\n" * 2000)
    assert not root.has_error
    assert root.named_child_count == 2000


def test_syntax_error_yields_tree_with_error():
    assert parse_java(b"int x = ;").has_error


@pytest.mark.parametrize("noise", [b"<a ", b"<!--" * 200 + b"{"], ids=["generics", "recovery"])
def test_pathological_source_yields_no_tree(noise):
    assert parse_java(b"int x = 1 + " + noise * (60_000 // len(noise))) is None
