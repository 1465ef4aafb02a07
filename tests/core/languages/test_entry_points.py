import ast

import pytest

from crashlab.languages.python.entry_points import build_parametrized_calls


@pytest.mark.parametrize(
    ("arguments", "parameters", "expected_calls"),
    [
        ('"size", [1, pytest.param(2, id="two")]', "size", [(1,), (2,)]),
        ('("size",), [(1,), pytest.param(2)]', "size", [(1,), (2,)]),
        ('("size", "axis"), [(1, 0), pytest.param(2, -1)]', "size, axis", [(1, 0), (2, -1)]),
        ('"size, axis", zip([1], [0])', "size, axis", [(1, 0)]),
    ],
)
def test_parametrized_test_is_called_with_the_values_that_pytest_passes(
    arguments, parameters, expected_calls
):
    tree = ast.parse(f"@pytest.mark.parametrize({arguments})\ndef test_op({parameters}): ...")
    calls = []
    exec("\n".join(build_parametrized_calls(tree)), {"test_op": lambda *values: calls.append(values)})
    assert calls == expected_calls
