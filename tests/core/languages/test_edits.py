import pytest

from crashlab.languages.edits import SourceEdit, apply_edits, insert_text, replace_node_preserving_lines
from crashlab.languages.java.parser import require_java_tree


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        pytest.param(
            [SourceEdit(4, 5, "E"), SourceEdit(0, 2, "")], "cdEf", id="offsets refer to the original"
        ),
        pytest.param(
            [insert_text(1, "2"), insert_text(1, "1")], "a21bcdef", id="insertions keep their order"
        ),
        pytest.param(
            [SourceEdit(1, 3, "X"), insert_text(1, "("), insert_text(3, ")")], "a(X)def", id="adjacent"
        ),
        pytest.param([SourceEdit(1, 2, "B"), SourceEdit(1, 5, "X"), insert_text(3, "!")], "aXf", id="nested"),
    ],
)
def test_edits_are_applied_in_source_order(edits, expected):
    assert apply_edits("abcdef", edits) == expected


def test_node_replacement_preserves_line_numbers_in_non_ascii_source():
    source = 'String name =\n  "é";\nint count = 1;\n'
    declaration = require_java_tree(source).named_children[0]
    edit = replace_node_preserving_lines(declaration, "run();")
    assert apply_edits(source, [edit]) == "run();\n\nint count = 1;\n"
