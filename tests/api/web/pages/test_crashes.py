from crashlab.intake.report_parser import read_report
from crashlab.store.access import SYSTEM
from crashlab.store.crashes import crash_queries, occurrences
from crashlab.store.crashes.evidence import build_report_evidence
from tests.api.web.samples import ParsedPage, store_finished_run
from tests.fixtures.runs import build_op_failure


def create_crashes(api, *ops):
    for op in ops:
        store_finished_run(api, build_op_failure(op))
    return [build_op_failure(op).result.signature.fingerprint for op in ops]


def list_fingerprints(client, url):
    return [
        checkbox.attributes["value"]
        for checkbox in ParsedPage(client.get(url)).find_all("input", name="crash")
    ]


def test_inbox_defaults_to_open_crashes_and_search_covers_all_states(api, maintainer):
    conv, concat = create_crashes(api, "conv1d", "concat")
    maintainer.post(f"/crashes/{conv}/state", data={"state": "fixed", "fixed_in": " 1.0.0-M2.1 "})
    for query, expected in {
        "": [concat],
        "state=fixed": [conv],
        "search=CONV&kind=&framework=": [conv],
        "search=conv&state=open": [],
        "state=all&kind=native_op_error&framework=dl4j": [concat, conv],
        "framework=pytorch": [],
    }.items():
        assert list_fingerprints(maintainer, f"/crashes?{query}") == expected
    assert "Fixed in 1.0.0-M2.1" in maintainer.get(f"/crashes/{conv}").text


def test_pagination_preserves_search(api, maintainer):
    fingerprints = create_crashes(
        api, "other", *(f"conv_{letter}{second}" for letter in "abcdefgh" for second in "abcdefg")
    )
    (next_link,) = ParsedPage(maintainer.get("/crashes?search=conv")).find_all("a", rel="next")
    listed_fingerprints = list_fingerprints(maintainer, "/crashes?search=conv") + list_fingerprints(
        maintainer, next_link.attributes["href"]
    )
    assert listed_fingerprints == fingerprints[:0:-1]
    assert ParsedPage(maintainer.get(next_link.attributes["href"])).find_all("a", href="/crashes?search=conv")


def test_crashes_merge_by_url_and_in_bulk(api, maintainer):
    rare_fingerprint, common_fingerprint, _, third_fingerprint = create_crashes(
        api, "conv1d", "concat", "concat", "relu"
    )
    merge_response = maintainer.post(
        "/crashes", data={"crash": [rare_fingerprint, common_fingerprint], "do": "merge"}
    )
    assert (
        merge_response.headers["location"]
        == maintainer.get(f"/crashes/{rare_fingerprint}").headers["location"]
        == f"/crashes/{common_fingerprint}"
    )
    maintainer.post(
        f"/crashes/{third_fingerprint}/merge",
        data={"into": f"{api.url}/crashes/{common_fingerprint}?after=3"},
    )
    assert crash_queries.get_crash(api.service.database, common_fingerprint, SYSTEM).count == 4


def test_invalid_input_renders_error_page_with_cause(api, maintainer):
    (conv,) = create_crashes(api, "conv1d")
    for response, status, expected_message in (
        (maintainer.get("/crashes?kind=odd"), 422, "kind:"),
        (maintainer.get("/crashes?after=odd"), 422, "after:"),
        (maintainer.get("/crashes/unknown%00"), 404, "was not found"),
        (maintainer.post("/crashes", data={"crash": conv, "do": "merge"}), 422, "at least two"),
        (maintainer.post(f"/crashes/{conv}/merge", data={"into": "unknown"}), 422, "into: there is no crash"),
        (maintainer.post(f"/crashes/{conv}/state", data={"state": "gone"}), 422, "state:"),
        (maintainer.post(f"/crashes/{conv}/state", data={"fixed_in": "1" * 70_000}), 413, "limit of 64 KiB"),
    ):
        assert (response.status_code, expected_message in ParsedPage(response)["reason"].text) == (
            status,
            True,
        )


def test_crash_page_lists_reports_similar_crashes_and_merges(api, maintainer):
    (fingerprint,) = create_crashes(api, "conv1d")
    report_url = "https://tracker.example/7"
    log = build_op_failure("conv1d").evidence.output
    report = read_report(log)
    similar_signature = report.signature.model_copy(update={"fingerprint": f"{fingerprint[:-4]}0000"})
    similar_fingerprint = occurrences.index_report(
        api.service.database,
        report.model_copy(update={"signature": similar_signature}),
        build_report_evidence(log, {}),
        source_url=report_url,
        owner="ada",
        public=True,
        title="Conv1D fails",
    )
    page = ParsedPage(maintainer.get(f"/crashes/{fingerprint}"))
    assert page.find_all("button", name="into", value=similar_fingerprint)
    assert page.find_all("a", href=report_url)

    maintainer.post(f"/crashes/{similar_fingerprint}/merge", data={"into": fingerprint})
    page = ParsedPage(maintainer.get(f"/crashes/{fingerprint}"))
    assert page.find_all("form", action=f"/crashes/{similar_fingerprint}/unmerge")
    assert page.find_all("a", href=report_url)
