from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.frameworks.dl4j import releases
from crashlab.primitives.errors import InvalidInputError


@pytest.mark.parametrize(
    ("text", "version"),
    [
        *((version, version) for version in releases.VERSIONS),
        ("beta-6", "1.0.0-beta6"),
        ("1.0.0 beta7", "1.0.0-beta7"),
        ("1.0-BETA_4", "1.0.0-beta4"),
        ("beta1", "1.0.0-beta"),
        (" m2.1 ", "1.0.0-M2.1"),
        ("DL4J 1.0.0.M1-1", "1.0.0-M1.1"),
        ("v0.9.1", "0.9.1"),
    ],
)
def test_release_aliases_resolve_to_version(text, version):
    assert releases.get_release(text).version == version


@pytest.mark.parametrize("text", ["1.0.0", "beta8", "M3", "1.0.0-SNAPSHOT", "0.9.10"])
def test_unknown_release_is_rejected(text):
    with pytest.raises(InvalidInputError, match=r"version: DL4J has no release .* 1\.0\.0-M2\.1"):
        releases.get_release(text)


@pytest.mark.parametrize(
    ("text", "build"),
    [
        ("linux-x86_64", None),
        ("Plain", None),
        ("linux-x86_64-oneDNN_AVX2", "onednn-avx2"),
        ("AVX-512", "avx512"),
        ("mkl-dnn", "onednn"),
        ("nd4j-cuda-11.6", "cuda-11.6"),
    ],
)
def test_build_is_normalized(text, build):
    assert releases.normalize_build(text) == build


@given(st.text("0123456789.-_ betamMavx", max_size=12) | st.text())
def test_normalization_is_idempotent(text):
    with suppress(InvalidInputError):
        build = releases.normalize_build(text)
        assert releases.normalize_build(build or "plain") == build
    if release := releases.find_release(text):
        assert releases.find_release(release.version) == release
