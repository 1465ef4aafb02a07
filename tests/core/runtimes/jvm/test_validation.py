import pytest

from crashlab.runtimes.jvm.validation import normalize_jdk_version


@pytest.mark.parametrize(("text", "jdk"), [("1.8.0_292", "8"), ("jdk11", "11"), ("OpenJDK 17.0.2", "17")])
def test_jdk_version_is_normalized(text, jdk):
    assert normalize_jdk_version(text) == jdk
