import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.intake import report_bundle
from crashlab.primitives.files import decode_utf8, read_text
from tests.fixtures.encodings import LEGACY_LOGS

ASCII_LOG = (
    'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    import torch\nOSError: '
)


@pytest.mark.parametrize(("legacy", "utf8"), LEGACY_LOGS)
def test_legacy_encoded_log_equals_utf8_version(legacy, utf8):
    assert read_text(legacy, "report") == utf8.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("message", "encoding"),
    [
        ("Le module spécifié est introuvable.", "cp1252"),
        ("Für diesen Befehl ist nicht genügend Speicher verfügbar", "cp850"),
        ("Не найден указанный модуль.", "cp1251"),  # noqa: RUF001
        ("指定されたモジュールが見つかりません。", "cp932"),
        ("지정된 모듈을 찾을 수 없습니다.", "cp949"),
        ("找不到指定的模組。", "big5"),
        ("Zugriff für Jürgen verweigert", "utf-16-le"),
    ],
)
def test_windows_code_pages_are_detected(message, encoding):
    assert read_text((ASCII_LOG + message).encode(encoding), "report") == ASCII_LOG + message


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_is_never_detected_as_legacy_encoding(text, encoding):
    assert read_text((ASCII_LOG + text).encode(encoding), "report") == ASCII_LOG + text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_detection_reads_past_a_long_ascii_prefix(encoding):
    text = ASCII_LOG * 5000 + "Für diesen Befehl ist nicht genügend Speicher verfügbar"
    assert read_text(text.encode(encoding), "report") == text


def test_program_output_with_invalid_bytes_stays_utf8():
    assert decode_utf8("Jürgen ".encode() + b"\xff" + " 项目".encode()) == "Jürgen \ufffd 项目"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
@pytest.mark.parametrize("limit", range(4000, 4024, 4))
def test_truncated_attachment_is_decoded_correctly(monkeypatch, encoding, limit):
    monkeypatch.setattr(report_bundle, "MAX_TEXT_BYTES", limit)
    line = "找不到指定的模块。a"
    text = report_bundle.read_bundle("", {"a.log": (f"{line}\n" * 999).encode(encoding)}).documents["a.log"]
    assert set(text.split()) == {line}
