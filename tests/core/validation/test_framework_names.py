import pytest
from pydantic import TypeAdapter, ValidationError

from crashlab.frameworks.registry import list_framework_names
from crashlab.primitives.errors import InvalidInputError
from crashlab.validation.framework_names import RegisteredFrameworkName, validate_framework_keys


def test_parameter_type_accepts_only_registered_names():
    adapter = TypeAdapter(RegisteredFrameworkName)
    assert adapter.json_schema()["enum"] == list_framework_names()
    with pytest.raises(ValidationError):
        adapter.validate_python("torch")


def test_unknown_table_key_is_rejected_with_suggestion():
    validate_framework_keys(list_framework_names(), "settings.interpreters")
    with pytest.raises(InvalidInputError, match=r"settings\.interpreters\.torch: .* did you mean 'pytorch'"):
        validate_framework_keys(["torch"], "settings.interpreters")
