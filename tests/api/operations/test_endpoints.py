from prometheus_client.parser import text_string_to_metric_families

from crashlab.store.runs import counters, queue
from tests.fixtures.runs import OP_CASE, WORKER, build_op_failure, finish_next_run


def test_admin_pauses_queue_and_cancels_runs_by_owner(api):
    ada, bo = api.create_client("ada"), api.create_client("bo")
    assert api.admin.post("/v1/queue/pause").json()["paused"]
    for client in (ada, ada, bo):
        assert client.post("/v1/runs", json=OP_CASE).status_code == 202
    assert api.admin.post("/v1/queue/cancel").status_code == 422
    assert api.admin.post("/v1/queue/cancel?state=queued&owner=ada").json() == {"cancelled": 2}
    resumed_queue = api.admin.post("/v1/queue/resume").json()
    assert (resumed_queue["paused"], resumed_queue["queued"]) == (False, 1)


def test_metrics_report_queue_verdicts_and_workers(api):
    for _ in range(3):
        api.admin.post("/v1/runs", json=OP_CASE)
    finish_next_run(api.service.database, build_op_failure("conv1d"))
    queue.renew_leases(api.service.database, WORKER, [], 600)
    for increment in (1, 2):
        counters.increment_counter(api.service.database, "sandboxes_lost", increment)
    families = text_string_to_metric_families(api.admin.get("/metrics").text)
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }
    assert values["crashlab_runs_queued",] == 2
    assert values["crashlab_runs_finished_total", "crashed"] == 1
    assert (values["crashlab_workers", "cpu"], values["crashlab_workers", "cuda"]) == (1, 0)
    assert values["crashlab_sandboxes_lost_total",] == 3
    assert values["crashlab_redis_up",] == 1
