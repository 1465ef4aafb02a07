"""Tests that cancellation keeps a run's verdict, and that worker shutdown requeues the run."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from crashlab.store.runs import events, queue
from tests.fixtures.processes import start_worker
from tests.fixtures.runs import CAPACITY, OP_CASE, WORKER, build_op_failure
from tests.fixtures.servers import wait_until
from tests.fixtures.service import ADMIN_TOKEN
from tests.fixtures.slow_triage import RATE_MESSAGE, SLOW_TRIAGE_CASE, SLOW_TRIAGE_STEPS


def start_triage(api):
    """Submit a triage run and return its id once the `rate` step has finished."""
    query = {"triage": True, "only": SLOW_TRIAGE_STEPS, "budget": "1h"}
    run_id = api.admin.post("/v1/runs", params=query, json=SLOW_TRIAGE_CASE).json()["id"]
    wait_until(
        lambda: any(
            RATE_MESSAGE in event.message for event in events.list_events(api.service.database, run_id)
        ),
        300,
    )
    return run_id


def test_cancelled_triage_keeps_verdict_and_drained_triage_is_requeued(api):
    with start_worker(api) as worker:
        cancelled_url = f"/v1/runs/{start_triage(api)}"
        assert api.admin.post(f"{cancelled_url}/cancel").json()["state"] == "cancelled"
        worker.wait_for_record(message="Stopped", result_stored=True)
        drained_url = f"/v1/runs/{start_triage(api)}"
    run = api.admin.get(cancelled_url).json()
    assert (run["state"], run["result"]["verdict"], run["result"]["stopped"]) == (
        "cancelled",
        "crashed",
        True,
    )
    assert run["result"]["findings"]["rate"] == {"crashed": 5, "trials": 5}
    assert api.admin.get(f"{cancelled_url}/artifacts/trial-1.log").is_success
    run = api.admin.get(drained_url).json()
    assert (run["state"], run["result"]) == ("queued", None)


def test_submit_prints_stopped_result(api, run_crashlab):
    def cancel_after_verdict():
        claim = wait_until(lambda: queue.claim_run(api.service.database, WORKER, CAPACITY, lease_seconds=600))
        api.service.cancel_runs(run_id=claim.run_id)
        # Gives the client's long poll time to return before the result is stored.
        time.sleep(0.5)
        queue.finish_run(api.service.database, claim, build_op_failure("relu", stopped=True))

    with ThreadPoolExecutor() as executor:
        worker = executor.submit(cancel_after_verdict)
        env = {"CRASHLAB_URL": api.url, "CRASHLAB_TOKEN": ADMIN_TOKEN}
        process = run_crashlab("submit", "-", stdin=json.dumps(OP_CASE), env=env)
        worker.result()
    assert (process.returncode, process.stdout.splitlines()[0]) == (0, "CRASHED, STOPPED")
