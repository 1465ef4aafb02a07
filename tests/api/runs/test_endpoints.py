import http.client
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from crashlab.primitives.files import MAX_TEXT_BYTES, MAX_UPLOAD_BYTES
from crashlab.primitives.units import GiB, MiB
from crashlab.store.runs import files, queue, queue_admin, retention
from tests.fixtures.runs import CAPACITY, OP_CASE, WORKER, build_op_failure, finish_next_run
from tests.fixtures.servers import wait_until
from tests.fixtures.service import start_api

LAYERS = json.dumps([{"layer": "Linear", "args": [3, 2]}])
EXPECTED_CASE = {"framework": "pytorch", "model": "model.json", "inputs": [{"shape": [2, 3]}]}
CASE_YAML = "model: model.json\r\ninputs: [2x3]\r\n"


def submit_run(client, case=OP_CASE, **options):
    response = client.post("/v1/runs", json=case, **options)
    assert response.status_code == 202, response.text
    return response.json()["id"]


def build_text_part(text):
    return (None, text)


@pytest.mark.parametrize(
    "request_fields",
    [
        {"json": {**EXPECTED_CASE, "files": {"model.json": LAYERS}}},
        {
            "content": f"model: '{LAYERS}'\ninputs: [2x3]".encode("utf-16"),
            "headers": {"Content-Type": "application/yaml"},
        },
        {"files": {"case": ("case.yaml", CASE_YAML), "files": ("model.json", LAYERS)}},
        {"files": [("file", ("model.json", LAYERS)), ("file", ("case.yaml", CASE_YAML))]},
        {"files": {"case": build_text_part(json.dumps(EXPECTED_CASE)), "anything": ("model.json", LAYERS)}},
        {"files": {"model": ("model.json", LAYERS), "shape": build_text_part("2,3")}},
        {"files": {"model": build_text_part(LAYERS), "inputs": build_text_part("[{shape: [2, 3]}]")}},
    ],
)
def test_all_body_formats_produce_same_case(api, request_fields):
    response = api.admin.post("/v1/runs", **request_fields)
    assert response.status_code == 202, response.text
    assert (response.json()["state"], response.json()["result"]) == ("queued", None)
    run_url = response.headers["Location"]
    assert api.admin.get(f"{run_url}/case").json() == EXPECTED_CASE
    assert api.admin.get(f"{run_url}/files/model.json").text == LAYERS


def test_plain_text_body_is_parsed_as_report(api):
    report = build_op_failure("conv1d").evidence.output
    run = api.admin.post(
        "/v1/runs", content=report, headers={"Content-Type": "text/plain; charset=utf-8"}
    ).json()
    assert "conv1d" in run["title"]
    assert api.admin.get(f"/v1/runs/{run['id']}/files/report.txt").text == report


def test_model_action_is_inferred_from_report(api):
    parts = {
        "model": ("model.json", LAYERS),
        "shape": build_text_part("2,3"),
        "report": ("a.txt", "Training aborts."),
    }
    run_url = api.admin.post("/v1/runs", files=parts).headers["Location"]
    assert api.admin.get(f"{run_url}/case").json()["action"] == "train"


def test_large_file_round_trips(api):
    data = random.Random(0).randbytes(9 * MiB)
    parts = {"case": build_text_part(json.dumps(OP_CASE)), "files": ("data/x.bin", data)}
    run_url = api.admin.post("/v1/runs", files=parts).headers["Location"]
    (stored_file,) = api.admin.get(f"{run_url}/files").json()["items"]
    assert (stored_file["name"], stored_file["size"]) == ("data/x.bin", len(data))
    assert api.admin.get(stored_file["url"]).content == data


def build_raw_request(content, content_type="application/json"):
    return {"content": content, "headers": {"Content-Type": content_type}}


BAD_REQUESTS = [
    ({"json": {**OP_CASE, "verison": "1"}}, 422, "verison: unknown key; did you mean 'version'"),
    ({"json": {**OP_CASE, "version": "9.9"}}, 422, "version"),
    ({"json": {**OP_CASE, "limits": {"memory": 4}}}, 422, "limits.memory"),
    ({"json": {**OP_CASE, "files": {"../x": ""}}}, 422, "inside the case directory"),
    ({"json": {**OP_CASE, "title": "a\0b"}}, 422, "title"),
    ({"json": []}, 422, "mapping"),
    (build_raw_request(rb'{"\ud800": 1}'), 422, "unknown key"),
    (build_raw_request(b'{"op": '), 422, "line 1"),
    (build_raw_request(b"[" * 100_000), 422, "nested"),
    (build_raw_request(b" \n", "text/plain"), 422, "empty"),
    (build_raw_request(b"a=b", "application/x-www-form-urlencoded"), 415, "application/json"),
    (build_raw_request(b"x", "multipart/form-data"), 422, "boundary"),
    (
        build_raw_request(b"--b\r\nno colon\r\n", "multipart/form-data; boundary=b"),
        422,
        "not valid multipart",
    ),
    (
        build_raw_request(
            b'--b\r\nContent-Disposition: form-data; name="report"\r\n\r\nit (died)',
            "multipart/form-data; boundary=b",
        ),
        422,
        "ends before",
    ),
    ({"files": {"case": build_text_part("case.yaml")}}, 422, "case=@case.yaml"),
    ({"files": {"case": build_text_part(CASE_YAML)}}, 422, "no file 'model.json'"),
    (
        {
            "files": [
                ("case", build_text_part(CASE_YAML)),
                ("a", ("model.json", "1")),
                ("b", ("model.json", "2")),
            ]
        },
        422,
        "two files",
    ),
    ({"files": [("f", (f"{number}.txt", "")) for number in range(300)]}, 422, "at most 200"),
    (
        {"files": [(key, build_text_part("x" * 17 * MiB)) for key in ("script", "report")]},
        422,
        "send them as files",
    ),
    ({"json": OP_CASE, "params": {"triag": "true"}}, 422, "did you mean 'triage'"),
    ({"json": OP_CASE, "headers": {"Idempotency-Key": "k" * 256}}, 422, "Idempotency-Key"),
    ({"json": OP_CASE, "params": {"wait": "nan"}}, 422, "wait"),
    ({"json": OP_CASE, "params": {"triage": "true", "only": "speed"}}, 422, "only"),
    ({"json": OP_CASE, "params": {"budget": "1m"}}, 422, "triage=true"),
    ({"json": OP_CASE, "params": {"completion_budget": "soon"}}, 422, "completion_budget"),
    ({"json": OP_CASE, "params": {"completion_budget": "2h"}}, 422, "completion_budget"),
]


def test_invalid_request_names_cause_and_stores_nothing(api):
    for request_fields, status, expected_message in BAD_REQUESTS:
        response = api.admin.post("/v1/runs", **request_fields)
        assert (response.status_code, expected_message in response.json()["error"]) == (status, True), (
            expected_message,
            response.text,
        )
    assert api.admin.get("/v1/runs").json() == {"items": [], "next": None}


def test_oversized_body_returns_413_with_or_without_content_length(api):
    oversized_body = (bytes(MiB) for _ in range(MAX_TEXT_BYTES // MiB + 1))
    assert api.admin.post("/v1/runs", **build_raw_request(oversized_body)).status_code == 413
    connection = http.client.HTTPConnection(api.url.removeprefix("http://"))
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": 2 * MAX_UPLOAD_BYTES}
    connection.request(
        "POST", "/v1/runs", headers={**headers, "Authorization": api.admin.headers["Authorization"]}
    )
    assert connection.getresponse().status == 413
    connection.close()


def test_idempotency_key_deduplicates_requests(api):
    key = {"Idempotency-Key": "nightly-7"}
    first = submit_run(api.admin, headers=key)
    assert (
        api.admin.post("/v1/runs", files={"case": build_text_part(json.dumps(OP_CASE))}, headers=key).json()[
            "id"
        ]
        == first
    )
    conflict_response = api.admin.post("/v1/runs", json={**OP_CASE, "seed": 1}, headers=key)
    assert (conflict_response.status_code, conflict_response.json()["problems"][0]["field"]) == (
        422,
        "Idempotency-Key",
    )
    assert len(api.admin.get("/v1/runs").json()["items"]) == 1


def test_completion_budget_is_stored_and_part_of_idempotency(api, tmp_path):
    database, key = api.service.database, {"Idempotency-Key": "nightly-8"}
    run_id = submit_run(api.admin, headers=key, params={"completion_budget": "0"})
    assert submit_run(api.admin, headers=key, params={"completion_budget": "0s"}) == run_id
    assert api.admin.post("/v1/runs", json=OP_CASE, headers=key).status_code == 422
    assert [files.load_completion_budget(database, run) for run in (run_id, submit_run(api.admin))] == [
        0,
        120,
    ]
    assert files.load_submission(database, run_id, tmp_path).case.op.name == "relu"


def test_wait_returns_on_run_notification(api, monkeypatch):
    assert (
        api.admin.post(
            "/v1/runs?wait=0.05&triage=true&only=rate&only=leak&budget=1m", json=OP_CASE
        ).status_code
        == 202
    )
    assert queue.claim_run(api.service.database, WORKER, CAPACITY, 600).triage.model_dump() == {
        "only": ("rate", "leak"),
        "budget": 60,
    }
    monkeypatch.setattr("crashlab_api.service.run_notifications._POLL_INTERVAL_SECONDS", 3600)
    with ThreadPoolExecutor() as pool:
        pending_request = pool.submit(api.admin.post, "/v1/runs?wait=3600", json=OP_CASE)
        wait_until(lambda: queue_admin.get_backlog(api.service.database).queued)
        run_id = finish_next_run(api.service.database, build_op_failure("conv1d"))
        wait_until(lambda: api.service.broker.publish_change(run_id) or pending_request.done())
    assert (pending_request.result().status_code, pending_request.result().json()["result"]["verdict"]) == (
        200,
        "crashed",
    )


def test_submit_and_wait_work_while_redis_is_down(database_url, tmp_path):
    with (
        start_api(database_url=database_url, redis_url=f"unix://{tmp_path}/none") as api,
        ThreadPoolExecutor() as pool,
    ):
        queue.renew_leases(api.service.database, WORKER, [], 600)
        assert api.admin.get("/healthz").status_code == 200
        pending_request = pool.submit(api.admin.get, f"/v1/runs/{submit_run(api.admin)}?wait=600")
        finish_next_run(api.service.database, build_op_failure("conv1d"))
        assert pending_request.result().json()["state"] == "done"
        assert "crashlab_redis_up 0.0" in api.admin.get("/metrics").text


def test_event_stream_sends_progress_and_resumes_from_last_event_id(api):
    run_id = submit_run(api.admin)
    database = api.service.database
    with api.admin.stream("GET", f"/v1/runs/{run_id}/events") as stream:
        lines = stream.iter_lines()
        assert [next(lines), next(lines)] == ["event: state", 'data: {"state": "queued"}']
        claim = queue.claim_run(database, WORKER, CAPACITY, 600)
        queue.finish_run(
            database,
            claim,
            build_op_failure("conv1d"),
            messages=[(1, "one\n\nevent: end"), (2, "two"), (3, "a\u2028b")],
        )
        remaining_lines = [line for line in lines if line]
    assert [line for line in remaining_lines if line.startswith("event: ") and "state" not in line] == [
        "event: progress"
    ] * 3 + ["event: end"]
    assert json.loads(remaining_lines[-3].removeprefix("data: "))["message"] == "a\u2028b"
    assert json.loads(remaining_lines[-1].removeprefix("data: "))["result"]["verdict"] == "crashed"
    first_id = next(line for line in remaining_lines if line.startswith("id: ")).removeprefix("id: ")
    resumed_response = api.admin.get(f"/v1/runs/{run_id}/events", headers={"Last-Event-ID": first_id}).text
    assert resumed_response.count("event: progress") == 2
    assert '"two"' in resumed_response


def test_artifacts_are_served_as_plain_text_and_return_410_after_expiry(api):
    run_id = submit_run(api.admin)
    finished_run = build_op_failure("conv1d", signature=None)
    finished_run.artifacts["page.html"] = "<script>alert(1)</script>"
    finish_next_run(api.service.database, finished_run)
    artifacts = api.admin.get(f"/v1/runs/{run_id}/artifacts").json()["items"]
    assert [artifact["name"] for artifact in artifacts] == ["output.log", "page.html"]
    page = api.admin.get(artifacts[1]["url"])
    assert page.text == "<script>alert(1)</script>"
    assert page.headers["Content-Type"].startswith("text/plain")
    assert page.headers["X-Content-Type-Options"] == "nosniff"
    assert page.headers["Content-Security-Policy"].startswith("sandbox")
    assert api.admin.get(f"/v1/runs/{run_id}/artifacts/other.log").status_code == 404
    retention.apply_retention(api.service.database, -1, GiB)
    assert api.admin.get(artifacts[1]["url"]).status_code == 410
    assert api.admin.get(f"/v1/runs/{run_id}").json()["result"]["verdict"] == "crashed"


def test_run_list_paginates_and_filters(api):
    ids = [submit_run(api.admin) for _ in range(5)]
    assert api.admin.post(f"/v1/runs/{ids[2]}/cancel").json()["state"] == "cancelled"
    first = api.admin.get("/v1/runs?limit=3").json()
    second = api.admin.get("/v1/runs", params={"limit": 3, "after": first["next"]}).json()
    assert [run["id"] for run in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None
    assert [run["id"] for run in api.admin.get("/v1/runs?state=cancelled").json()["items"]] == [ids[2]]


def test_case_exceeding_worker_memory_is_rejected_immediately(api):
    large_case = {**OP_CASE, "limits": {"memory": "9GiB"}}
    early_run_id = submit_run(api.admin, large_case)
    queue.renew_leases(api.service.database, WORKER, [], 600)
    result = api.admin.post("/v1/runs", json=large_case).json()["result"]
    assert result["verdict"] == "could_not_run"
    assert "9 GiB of memory, and the largest worker provides 8 GiB" in result["summary"]
    assert api.admin.get(f"/v1/runs/{early_run_id}?wait=600").json()["result"] == result


def test_full_disk_returns_507(api):
    with api.service.database.connect() as connection:
        page_count = connection.exec_driver_sql("PRAGMA page_count").scalar()
    api.service.database.engine.dispose()
    event.listen(
        api.service.database.engine,
        "connect",
        lambda dbapi_connection, _: dbapi_connection.execute(f"PRAGMA max_page_count = {page_count + 50}"),
    )
    response = api.admin.post("/v1/runs", json={**OP_CASE, "files": {"large.txt": "x" * MiB}})
    assert (response.status_code, response.json()["error"]) == (
        507,
        "the service's disk is full; contact the operator",
    )
    assert [run["id"] for run in api.admin.get("/v1/runs").json()["items"]] == []
    submit_run(api.admin)
