import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import httpx
import pytest

from crashlab.cases.resolution import parse_submission_report
from crashlab.store import tokens
from tests.fixtures.runs import OP_CASE, build_op_failure, finish_next_run
from tests.fixtures.servers import wait_until
from tests.fixtures.service import create_http_client


def test_routes_require_token_except_health_docs_and_webhooks(api):
    anonymous_client = httpx.Client(base_url=api.url, trust_env=False)
    assert anonymous_client.get("/healthz").status_code == anonymous_client.get("/docs").status_code == 200
    routes = [
        (method, path.replace("{", "").replace("}", ""))
        for path, methods in anonymous_client.get("/openapi.json").json()["paths"].items()
        for method in methods
        if path != "/healthz" and not path.startswith("/v1/hooks/")
    ]
    assert len(routes) > 15
    for client in (anonymous_client, create_http_client(api.url, "wrong")):
        assert {client.request(method, path).status_code for method, path in routes} == {401}
    assert anonymous_client.get("/v1/runs", headers={"Authorization": "Bearer é".encode()}).status_code == 401


def test_revoked_token_is_rejected_and_only_digest_is_stored(api, tmp_path):
    ada = api.create_client("ada")
    assert ada.get("/v1/runs").status_code == 200
    secret = ada.headers["Authorization"].removeprefix("Bearer ").encode()
    database_bytes = b"".join(
        subprocess.check_output(["cat", file]) for file in tmp_path.glob("crashlab.db*")
    )
    assert tokens.hash_secret(secret.decode()).encode() in database_bytes
    assert secret not in database_bytes
    tokens.revoke_token(api.service.database, "ada")
    time.sleep(0.1)
    assert ada.get("/v1/runs").status_code == 401


def test_token_revocation_ends_long_polls_and_event_streams(api):
    ada = api.create_client("ada")
    run_url = ada.post("/v1/runs", json=OP_CASE).headers["Location"]
    with (
        ThreadPoolExecutor(1) as pool,
        mock.patch.object(
            notifier := api.service.run_notifier, "watch_run", wraps=notifier.watch_run
        ) as watch_run_spy,
    ):
        pending_request = pool.submit(ada.get, f"{run_url}?wait=60")
        with ada.stream("GET", f"{run_url}/events") as stream:
            lines = stream.iter_lines()
            assert next(lines) == "event: state"
            wait_until(lambda: watch_run_spy.call_count == 2)
            tokens.revoke_token(api.service.database, "ada")
            time.sleep(0.1)
            finish_next_run(api.service.database, build_op_failure("conv1d"))
            assert "event: end" not in list(lines)
    assert pending_request.result().status_code == 401


def test_only_own_runs_and_crashes_are_visible_to_submitter(api):
    ada = api.create_client("ada")
    bo = api.create_client("bo")
    maintainer = api.create_client("mo", "maintainer")
    run_url = ada.post("/v1/runs", json=OP_CASE).headers["Location"]
    finish_next_run(api.service.database, build_op_failure("conv1d"))
    crash_url = f"/v1/crashes/{ada.get(run_url).json()['result']['signature']['fingerprint']}"
    for path in (
        crash_url,
        *(
            run_url + suffix
            for suffix in ("", "/events", "/case", "/files", "/artifacts", "/artifacts/output.log")
        ),
    ):
        assert [client.get(path).status_code for client in (ada, bo, maintainer)] == [200, 404, 200], path
    assert bo.post(f"{run_url}/cancel").status_code == 404
    for path in ("/v1/runs", "/v1/runs?owner=ada", "/v1/crashes"):
        assert [len(client.get(path).json()["items"]) for client in (ada, bo, maintainer)] == [1, 0, 1]


def test_other_submitter_can_read_but_not_cancel_public_run(api):
    run_url = api.create_client("ada").post("/v1/runs?public=true", json=OP_CASE).headers["Location"]
    bo = api.create_client("bo")
    assert (bo.get(run_url).status_code, bo.post(f"{run_url}/cancel").status_code) == (200, 403)


def test_routes_enforce_minimum_role(api):
    clients = [api.create_client(role, role) for role in ("submitter", "maintainer", "admin")]
    for method, path, expected in [
        ("GET", "/metrics", [403, 200, 200]),
        ("GET", "/v1/queue", [403, 200, 200]),
        ("POST", "/v1/crashes/none/unmerge", [403, 422, 422]),
        ("POST", "/v1/queue/pause", [403, 403, 200]),
        ("POST", "/v1/queue/cancel?state=all", [403, 403, 200]),
    ]:
        assert [client.request(method, path).status_code for client in clients] == expected


@pytest.mark.parametrize("limit", ["runs_per_minute", "max_queued"])
def test_exceeded_quota_returns_429_with_retry_after(api, limit):
    ada = api.create_client("ada", **{limit: 2})
    responses = [ada.post("/v1/runs", json=OP_CASE, headers={"Idempotency-Key": key}) for key in "abca"]
    assert [response.status_code for response in responses] == [202, 202, 429, 202]
    assert 1 <= int(responses[2].headers["Retry-After"]) <= 60
    assert api.create_client("bo", **{limit: 2}).post("/v1/runs", json=OP_CASE).status_code == 202


def test_quota_is_checked_before_report_parsing_and_allows_idempotent_retry(api):
    ada = api.create_client("ada", runs_per_minute=1)

    def post_report(key):
        headers = {"Content-Type": "text/plain", "Idempotency-Key": key}
        return ada.post("/v1/runs", content="It crashes.", headers=headers).status_code

    with mock.patch(
        "crashlab_api.service.service.parse_submission_report", wraps=parse_submission_report
    ) as parse_spy:
        assert (post_report("a"), post_report("b"), parse_spy.call_count) == (202, 429, 1)
    assert post_report("a") == 202


def test_invalid_bodies_count_towards_parse_rate_limit(api, monkeypatch):
    monkeypatch.setattr("crashlab_api.http.parse_rate_limit._EXTRA_PARSES_PER_MINUTE", 1)
    ada = api.create_client("ada", runs_per_minute=1)
    assert [ada.post("/v1/runs", json={"op": 1}).status_code for _ in range(3)] == [422, 422, 429]


def test_unauthenticated_large_body_is_rejected_before_parsing(api):
    anonymous_client = httpx.Client(
        base_url=api.url, trust_env=False, headers={"Content-Type": "application/json"}
    )
    statuses = {
        path: anonymous_client.request(method, path, content=iter([b"[", b"0," * 2**16])).status_code
        for path, methods in anonymous_client.get("/openapi.json").json()["paths"].items()
        for method, operation in methods.items()
        if "requestBody" in operation
    }
    # A body that was read in full would get 422 for invalid JSON.
    assert set(statuses.values()) == {401, 413}, statuses
