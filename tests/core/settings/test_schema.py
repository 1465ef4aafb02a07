import re

import pytest

from crashlab.primitives.errors import InvalidInputError
from crashlab.settings.schema import Settings
from crashlab.settings.trackers import TrackerSettings
from tests.fixtures.cases import PROJECT_ROOT


@pytest.fixture
def load_toml(tmp_path, monkeypatch):
    """A function that loads the settings with the given text as crashlab.toml."""

    def load_text(text, **overrides):
        (tmp_path / "crashlab.toml").write_text(text)
        return Settings.load(**overrides)

    monkeypatch.setenv("CRASHLAB_HOME", str(tmp_path))
    return load_text


def list_documented_keys(markdown):
    return re.findall(r"^\| `(\w+)` \|", markdown, re.MULTILINE)


def test_invalid_setting_of_another_group_is_ignored(load_toml):
    settings = load_toml('sandbox = "chroot"\nretention_days = 365')
    settings.validate_groups("service")
    assert settings.retention_days == 365
    with pytest.raises(InvalidInputError, match=r"settings\.sandbox: must be 'auto'"):
        settings.sandbox  # noqa: B018


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("retention_day = 365", "did you mean 'retention_days'"),
        ("[tracker.upstream]", "did you mean 'trackers'"),
        ("storage = 20", "storage: must be greater"),
        (
            "lease = 0\ndrain = 'soon'",
            "settings.lease: must be greater than 0\nsettings.drain: 'soon' is not",
        ),
        ("storage =", "not valid TOML"),
    ],
)
def test_misspelled_key_or_invalid_value_is_rejected(load_toml, text, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        load_toml(text).validate_groups("service")


def test_overrides_take_priority_over_variables_and_variables_over_the_file(load_toml, monkeypatch):
    monkeypatch.setenv("CRASHLAB_LEASE", "2m")
    monkeypatch.setenv("CRASHLAB_DRAIN", "2m")
    monkeypatch.setenv("CRASHLAB_RETENTION_DAYS", "")
    settings = load_toml("lease = 1\ndrain = 1\nretention_days = 1", lease=3)
    assert (settings.lease, settings.drain, settings.retention_days) == (3, 120, 1)


def test_secret_is_read_from_file_unless_its_variable_is_set(load_toml, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("from-file\n")
    monkeypatch.setenv("CRASHLAB_TOKEN_FILE", str(tmp_path / "token"))
    assert load_toml('token = "from-toml"').token == "from-file"
    assert load_toml("", use_secret_files=False).token is None
    monkeypatch.setenv("CRASHLAB_TOKEN", "from-variable")
    assert load_toml("").token == "from-variable"


def test_missing_secret_file_names_its_variable(load_toml, tmp_path, monkeypatch):
    monkeypatch.setenv("CRASHLAB_REDIS_URL_FILE", str(tmp_path / "missing"))
    settings = load_toml("")
    settings.validate_groups("host")
    with pytest.raises(InvalidInputError, match=r"CRASHLAB_REDIS_URL_FILE: .*No such file"):
        settings.validate_groups("service")


@pytest.mark.parametrize("key", Settings.get_schema())
def test_default_is_valid_for_its_type(key):
    default = getattr(Settings(), key)
    assert getattr(Settings(**{key: default}), key) == default


def test_settings_are_immutable_and_reject_unknown_overrides():
    settings = Settings(lease=1)
    with pytest.raises(AttributeError, match="immutable"):
        settings.lease = 2
    with pytest.raises(TypeError, match="unknown settings: leese"):
        settings.with_overrides(leese=2)
    assert (settings.with_overrides(drain=2).lease, settings.drain) == (1, 30)


def test_every_setting_has_a_one_line_description():
    for setting in (*Settings.get_schema().values(), *TrackerSettings.model_fields.values()):
        assert re.fullmatch(r".+\.", setting.description)


def test_documented_keys_match_the_schema():
    """Compare the keys in docs/settings.md with the schema.

    Tracker keys are the rows under a heading that contains `[trackers.NAME]` or "tracker keys".
    """
    documented_keys, documented_tracker_keys = [], []
    for section in re.split(r"^#+ ", (PROJECT_ROOT / "docs/settings.md").read_text(), flags=re.MULTILINE):
        is_tracker_section = re.match(r".*(trackers\.NAME|tracker keys)", section, re.IGNORECASE)
        (documented_tracker_keys if is_tracker_section else documented_keys).extend(
            list_documented_keys(section)
        )
    assert sorted(documented_keys) == sorted(Settings.get_schema())
    assert sorted(documented_tracker_keys) == sorted(TrackerSettings.model_fields)
