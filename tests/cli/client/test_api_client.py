import fcntl
import sys
from types import SimpleNamespace

import pytest

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.settings.schema import Settings
from crashlab.store.access import SYSTEM
from crashlab.store.runs import run_records
from crashlab.validation.submissions import validate_submission
from crashlab_cli.client import discovery
from crashlab_cli.client.api_client import ApiClient
from tests.fixtures.runs import OP_CASE
from tests.fixtures.service import ADMIN_TOKEN


@pytest.fixture
def serve_lock(api, tmp_path, monkeypatch):
    """Writes the state files of `crashlab serve`. Closing the lock simulates the service's exit."""
    monkeypatch.setenv("CRASHLAB_HOME", str(tmp_path))
    discovery.get_url_path().write_text(api.url)
    discovery.get_token_path().write_text(ADMIN_TOKEN)
    with discovery.get_lock_path().open("a") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        yield lock_file


def test_token_is_not_sent_after_local_service_exits(api, serve_lock):
    existing_client = ApiClient(Settings())
    serve_lock.close()
    for overrides in ({}, {"url": api.url}, {"token": "another"}):
        with pytest.raises(InvalidInputError):
            ApiClient(Settings(**overrides))
    with pytest.raises(CouldNotRunError, match="has stopped"):
        existing_client.submit_run(validate_submission(OP_CASE), {})
    assert run_records.list_runs(api.service.database, SYSTEM).items == []


def test_discovery_does_not_use_fcntl_on_windows(monkeypatch):
    monkeypatch.setattr(discovery, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, "fcntl", None)
    with pytest.raises(InvalidInputError, match="CRASHLAB_URL"):
        ApiClient(Settings())


def test_running_local_service_is_discovered(serve_lock):
    assert ApiClient(Settings()).submit_run(validate_submission(OP_CASE), {})["owner"] == "administrator"
