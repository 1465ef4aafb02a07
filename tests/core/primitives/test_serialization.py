import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.serialization import load_json, load_yaml

DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda children: st.lists(children) | st.dictionaries(st.text(), children),
)


def test_yaml_scalars_follow_json_rules():
    document = load_yaml("a: 0x3\nb: 1:30\nc: 1e-3\nd: no\ne: 2024-01-01\nf: 010\ng: true\nh:")
    assert document == {
        "a": "0x3",
        "b": "1:30",
        "c": 0.001,
        "d": "no",
        "e": "2024-01-01",
        "f": "010",
        "g": True,
        "h": None,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: [\n", "not valid YAML at line 3"),
        ("a:\n\tb: 1", "indent with spaces"),
        ("a: 1\na: 2", "line 2, column 1: 'a' is given twice"),
        ('{"a": 1, "a": 2}', "given twice"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: !!binary aGk=", "bytes values are not supported"),
        ("[" * 500_000, "nest"),
        ("- " * 200, "nested more than 100 levels"),
        ("a: &a [*a]", "nested more than 100 levels"),
        (
            "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9 if n else 1}]\n" for n in range(12)),
            "more than 4,000,000 values",
        ),
    ],
    ids=range(10),
)
def test_malformed_document_error_names_cause(text, message):
    with pytest.raises(InvalidInputError, match=message):
        load_yaml(text)


def test_json_error_names_field_and_location():
    with pytest.raises(InvalidInputError, match="model: not valid JSON at line 2, column 1"):
        load_json('{"a": 1\n', "model")


@given(DOCUMENTS)
def test_json_round_trips(document):
    assert load_json(json.dumps(document)) == document


@given(st.text("ab01:-[]{},&*!<|>?#'\" \n\t\0.e"))
def test_arbitrary_text_is_parsed_or_rejected(text):
    with suppress(InvalidInputError):
        assert json.dumps(load_yaml(text))


@pytest.mark.parametrize(
    ("load", "text", "cause"),
    [
        (load_yaml, "```yaml\nsteps: 1\n```", "Markdown fence"),
        (load_yaml, "title:\N{NO-BREAK SPACE}a\nsteps: 1", "no-break spaces"),
        (load_yaml, '// mine\n{\n"steps": 1\n}', "// comment"),
        (load_json, '{"steps": 1,\n}', "comma after the last item"),
        (
            load_json,
            "{\N{LEFT DOUBLE QUOTATION MARK}steps\N{RIGHT DOUBLE QUOTATION MARK}: 1}",
            "curly quotes",
        ),
    ],
)
def test_error_hints_at_copy_paste_artifacts(load, text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        load(text)


@pytest.mark.parametrize(
    "tag", ["int", "float", "bool", "null", "str", "map", "seq", "set", "omap", "timestamp"]
)
def test_mismatched_tag_value_is_parsed_or_rejected(tag):
    for value in ("''", "x", "[1]", "{b: 1}", "0x" + "f" * 5000):
        with suppress(InvalidInputError):
            assert json.dumps(load_yaml(f"a: !!{tag} {value}"))


def test_merge_keys_are_supported_and_bounded():
    assert load_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}
    many_keys = ", ".join(f"k{n}: 1" for n in range(5000))
    with pytest.raises(InvalidInputError, match="merge keys expand"):
        load_yaml(f"a: &a {{{many_keys}}}\nb:\n" + "- <<: *a\n" * 5000)
    chain = ", ".join(f"&a{n + 1} {{<<: *a{n}}}" for n in range(5000))
    with pytest.raises(InvalidInputError, match="nested more than"):
        load_yaml(f"a: [[&a0 {{x: 1}}, {chain}]]\nb: {{<<: *a5000}}")
