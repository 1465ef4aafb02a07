"""Tests triage over REST, on a worker with too little memory for a short run and a triage trial at once."""

import json

import pytest

from tests.fixtures.processes import ServeCommand
from tests.fixtures.runs import build_script_case
from tests.fixtures.slow_triage import SLOW_TRIAGE_CASE

# OOM-killed at its own limit of 128 MiB. The threshold search raises the limit to 512 MiB, where it hangs.
HANGS_WITH_MORE_MEMORY = build_script_case(
    "import time\ndata = b'x' * (200 << 20)\ntime.sleep(3000)", limits={"memory": "128MiB", "timeout": "1h"}
)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with ServeCommand(tmp_path_factory.mktemp("served"), memory="1GiB") as service:
        yield service.admin


def submit_case(client, case, query):
    return client.post(f"/v1/runs?{query}", json=case).json()


def test_triage_streams_progress_yields_to_short_run_and_is_cancellable(client):
    url = f"/v1/runs/{submit_case(client, HANGS_WITH_MORE_MEMORY, 'triage=true&only=memory&budget=1h')['id']}"
    with client.stream("GET", f"{url}/events") as stream:
        lines = stream.iter_lines()
        assert any("Trying limits.memory at 512 MiB" in line for line in lines)
        short_run = submit_case(client, build_script_case("print('fine')"), "wait=300")
        assert short_run["result"]["verdict"] == "not_reproduced"
        assert any("the trial will start again" in line for line in lines)
        client.post(f"{url}/cancel")
        last_line = [line for line in lines if line][-1]
    assert json.loads(last_line.removeprefix("data: "))["state"] == "cancelled"


def test_verdict_is_delivered_while_triage_runs(client):
    run = submit_case(client, SLOW_TRIAGE_CASE, "triage=true&only=switches&wait=300&until=verdict")
    assert (run["state"], run["result"], run["early_verdict"]["verdict"]) == ("running", None, "crashed")
    client.post(f"/v1/runs/{run['id']}/cancel")
    run = client.get(f"/v1/runs/{run['id']}?wait=60").json()
    assert (run["early_verdict"], run["result"]["verdict"]) == (None, "crashed")


def test_budget_stops_trial_and_keeps_earlier_findings(client):
    result = submit_case(client, HANGS_WITH_MORE_MEMORY, "triage=true&only=rate,memory&budget=4s&wait=300")[
        "result"
    ]
    assert result["verdict"] == "crashed"
    assert result["findings"]["rate"]["crashed"]
    assert result["findings"]["skipped"] == {"memory": "the time budget was exhausted"}
