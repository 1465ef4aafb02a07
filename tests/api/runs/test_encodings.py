"""Tests that a log in a legacy encoding parses like its UTF-8 equivalent, through REST and the CLI."""

import json

import pytest

from tests.fixtures.encodings import LEGACY_LOGS

pytestmark = pytest.mark.parametrize(("legacy", "utf8"), LEGACY_LOGS)


def test_legacy_encoded_log_gets_same_title_as_utf8(api, legacy, utf8):
    titles = {
        api.admin.post("/v1/runs", **request).json()["title"]
        for path in (legacy, utf8)
        for request in (
            {"content": path.read_bytes(), "headers": {"Content-Type": "text/plain"}},
            {"files": {"report": ("log.txt", path.read_bytes())}},
        )
    }
    (title,) = titles
    assert not title.isascii()


def test_parse_command_output_is_independent_of_encoding(run_crashlab, legacy, utf8):
    actual, expected = (json.loads(run_crashlab("parse", path, "--json").stdout) for path in (legacy, utf8))
    assert actual == expected
    assert not expected["signature"]["message"].isascii()
