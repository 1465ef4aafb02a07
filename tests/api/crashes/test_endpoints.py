from tests.fixtures.runs import OP_CASE, build_op_failure, finish_next_run


def create_crashed_run(api, op, version="1.0.0-M2.1"):
    run_url = api.admin.post("/v1/runs", json=OP_CASE).headers["Location"]
    finish_next_run(api.service.database, build_op_failure(op, version))
    return api.admin.get(run_url).json()


def test_repeated_crash_lists_earlier_run_as_similar(api):
    first = create_crashed_run(api, "conv1d", "1.0.0-M2")
    assert first["similar"] == []
    second = create_crashed_run(api, "conv1d")
    fingerprint = first["result"]["signature"]["fingerprint"]
    assert [
        (similar_crash["fingerprint"], similar_crash["run_id"]) for similar_crash in second["similar"]
    ] == [(fingerprint, first["id"])]
    crash = api.admin.get(f"/v1/crashes/{fingerprint}").json()
    assert (crash["count"], crash["versions"]) == (2, ["1.0.0-M2", "1.0.0-M2.1"])
    assert [occurrence["run_id"] for occurrence in crash["sightings"]["items"]] == [second["id"], first["id"]]


def test_maintainer_updates_state_merges_and_unmerges(api):
    conv1d_crash, conv2d_crash = (
        create_crashed_run(api, op)["result"]["signature"]["fingerprint"] for op in ("conv1d", "conv2d")
    )

    def list_fingerprints(**filters):
        return [
            crash["fingerprint"] for crash in api.admin.get("/v1/crashes", params=filters).json()["items"]
        ]

    assert list_fingerprints() == [conv2d_crash, conv1d_crash]
    assert (
        api.admin.patch(f"/v1/crashes/{conv1d_crash}", json={"state": "fixed", "fixed_in": "2"}).json()[
            "fixed_in"
        ]
        == "2"
    )
    assert list_fingerprints(state="fixed") == list_fingerprints(search="conv1") == [conv1d_crash]
    assert (
        api.admin.post(f"/v1/crashes/{conv1d_crash}/merge", json={"into": conv2d_crash}).json()["count"] == 2
    )
    assert list_fingerprints() == [conv2d_crash]
    assert api.admin.post(f"/v1/crashes/{conv1d_crash}/unmerge").json()["count"] == 1
