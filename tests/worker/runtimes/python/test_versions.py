import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from crashlab.primitives.errors import InvalidInputError
from crashlab_worker.frameworks.pytorch.adapter import FRAMEWORK
from crashlab_worker.runtimes.python.versions import find_release, rank_python_minors

INSTALLABLE_VERSIONS = {
    Version(text)
    for text in (
        *("1.8.0", "1.8.1", "1.13.1", "2.0.0", "2.0.0+cpu", "2.0.1", "2.1.0", "2.1.2", "2.11.0", "2.11.1"),
        *("2.12.0.dev20260301+cpu", "2.12.0.dev20260320+cpu", "2.12.0.dev20260320+cu128"),
    )
}
LISTED_VERSIONS = {*INSTALLABLE_VERSIONS, Version("1.9.0")}


@pytest.mark.parametrize(
    ("requested_version", "expected_version", "is_substitution_expected"),
    [
        (None, "2.11.1", False),
        ("2.11", "2.11.0", False),
        ("1.13", "1.13.1", False),
        ("2.1.x", "2.1.2", False),
        ("2.0.0", "2.0.0", False),
        ("2.0.0+cpu", "2.0.0+cpu", False),
        ("nightly", "2.12.0.dev20260320+cu128", False),
        ("2.0.0+cu117", "2.0.0", True),
        ("2.1.1", "2.1.0", True),
        ("1.8.2", "1.8.1", True),
        ("1.9.0", "1.8.1", True),
        ("2.1.0.dev20230501+cu118", "2.0.1", True),
        ("2.1.0a0+git1a2b3c4", "2.0.1", True),
        ("2.12.0.dev20260317+cpu", "2.12.0.dev20260301+cpu", True),
        ("2.12.0.dev20260321+cpu", "2.12.0.dev20260320+cpu", True),
        ("2.12.0.dev20260201+cpu", "2.11.1", True),
        ("2.12.0a0+git1a2b3c4", "2.11.1", True),
        ("2.13.0.dev20260601", "2.11.1", True),
    ],
)
def test_requested_version_resolves_to_nearest_release(
    requested_version, expected_version, is_substitution_expected
):
    version, reason = find_release(FRAMEWORK, requested_version, INSTALLABLE_VERSIONS, LISTED_VERSIONS)
    assert (str(version), reason is not None) == (expected_version, is_substitution_expected)


@pytest.mark.parametrize(
    "requested_version", ["2.0.7", "2.99", "7.0.0", "7.0.0.dev20260101", "1.77.0+cpu", "banana", "9.x"]
)
def test_unknown_release_is_invalid(requested_version):
    with pytest.raises(InvalidInputError, match=r"^version: PyTorch has no release"):
        find_release(FRAMEWORK, requested_version, INSTALLABLE_VERSIONS, LISTED_VERSIONS)


@given(
    st.from_regex(
        r"[0-3](\.(0|1|8|11|12|x)){0,3}(rc1|\.dev2026031[0-9]|\.dev1|\.post1)?(\+cpu)?", fullmatch=True
    )
)
def test_substituted_release_always_has_a_reason(requested_version):
    try:
        version, reason = find_release(FRAMEWORK, requested_version, INSTALLABLE_VERSIONS, LISTED_VERSIONS)
    except InvalidInputError:
        return
    assert version in INSTALLABLE_VERSIONS
    if ".dev" in requested_version and Version(version.public) > Version(requested_version):
        assert Version(requested_version) < min(INSTALLABLE_VERSIONS)
        assert "may contain a fix" in reason
    assert (
        reason
        or f"{version}.".startswith(f"{requested_version.removesuffix('.x')}.")
        or version == Version(requested_version)
    )


@pytest.mark.parametrize(
    ("supported_minors", "expected_minor"), [({6, 7}, 7), ({6, 7, 8}, 8), ({9, 10, 11, 12}, 11), ({6}, 6)]
)
def test_second_newest_python_is_preferred(supported_minors, expected_minor):
    order = rank_python_minors(supported_minors)
    assert (order[0], set(order)) == (expected_minor, supported_minors)
