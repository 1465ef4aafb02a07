from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import get_args
from unittest import mock

from crashlab.cases.case_loader import load_file
from crashlab.domain.findings import Findings
from crashlab.domain.result import Environment, FinishedRun, Result, Verdict
from crashlab.primitives.units import GiB
from crashlab.rendering.captions import STATUS_MATCH_CAPTION
from crashlab.rendering.findings import describe_findings
from crashlab.store.access import SYSTEM
from crashlab.store.runs import events, files, queue, queue_admin, retention, run_records
from crashlab.store.trackers import threads
from crashlab.validation.submissions import validate_submission
from tests.api.web.samples import FINDINGS, REDUCED, SOURCE_LINK, TRIAL, ParsedPage, store_finished_run
from tests.fixtures.runs import (
    CAPACITY,
    COMPLETED_SCRIPT,
    WORKER,
    build_op_failure,
    finish_next_run,
    queue_run,
    store_completed_run,
)
from tests.fixtures.servers import wait_until

MARKUP = "\"'><i id=injected>`</pre></textarea></title>`"


def create_thread(database, url, **fields):
    with database.begin_transaction() as connection:
        threads.ensure_thread(connection, "upstream", "7", "org/repo")
    threads.save_thread(database, threads.find_thread_by_key(database, "upstream", "7"), url=url, **fields)


def test_heading_shows_verdict_and_flags_inconclusive_runs(api, maintainer):
    cpu_result = Result(verdict="not_reproduced", summary="No crash.")
    for verdict in get_args(Verdict):
        result = Result(
            verdict=verdict, summary=f"It was {verdict}." + " More follows." * 12, cpu_result=cpu_result
        )
        page = ParsedPage(maintainer.get(f"/runs/{store_finished_run(api, FinishedRun(result))}"))
        assert [heading.text for heading in page.find_all("h1")] == [result.summary]
        assert page["verdict"].attributes["class"].split()[-1] == verdict
        is_untried = verdict in ("could_not_run", "needs_info")
        assert ("neither a pass nor a crash" in page["verdict"].text) == is_untried


def test_heading_moves_verdict_before_findings(api, maintainer):
    finding = describe_findings(FINDINGS)[0]
    finished_run = build_op_failure("conv1d", summary=f"{finding} It crashed.", findings=FINDINGS)
    (heading,) = ParsedPage(maintainer.get(f"/runs/{store_finished_run(api, finished_run)}")).find_all("h1")
    assert heading.text == f"It crashed. {finding.replace('`', '')}"


def test_cpu_fallback_findings_are_shown(api, maintainer):
    cpu_result = build_op_failure("conv1d", findings=FINDINGS).result
    run = store_finished_run(
        api, FinishedRun(Result(verdict="could_not_run", summary="No GPU.", cpu_result=cpu_result))
    )
    page = ParsedPage(maintainer.get(f"/runs/{run}"))
    assert "Triage findings on the CPU" in page["findings"].text
    assert maintainer.get(f"/runs/{run}/reduced.yaml").text.strip() == page["reduced-case"].raw_text.strip()


def test_only_shared_frames_are_marked(api, maintainer):
    signature = build_op_failure("conv1d").result.signature
    reported = signature.model_copy(
        update={"frames": ["nd4j::ops::conv1d", "org.nd4j.Ops.exec", "Reporter.main"]}
    )
    observed = signature.model_copy(update={"frames": ["sd::ops::conv1d", "org.nd4j.Ops.exec", "Repro.main"]})
    page = ParsedPage(
        maintainer.get(
            f"/runs/{store_finished_run(api, build_op_failure('conv1d', signature=observed, reported=reported))}"
        )
    )
    marked_frames = [
        mark.text.removesuffix(" (in both)") for mark in page.find_all("mark") if "in both" in mark.text
    ]
    assert marked_frames == [*reported.frames[:2], *observed.frames[:2]]


def test_page_and_json_link_to_the_source(api, maintainer):
    run = store_finished_run(api, build_op_failure("conv1d", source=SOURCE_LINK))
    [link] = ParsedPage(maintainer.get(f"/runs/{run}")).find_all("a", href=SOURCE_LINK.url)
    assert link.text.startswith("core/div.cc:12")
    assert SOURCE_LINK.url in maintainer.get(f"/runs/{run}/result.json").text


def test_every_finding_is_shown(api, maintainer):
    assert FINDINGS.model_fields_set == set(Findings.model_fields), "show the new finding, and test it here"
    run = store_finished_run(api, build_op_failure("conv1d", findings=FINDINGS, trials=[TRIAL]))
    page = ParsedPage(maintainer.get(f"/runs/{run}"))
    for section, expected in {
        "findings": [
            *(
                "61 trials in 48.5 s",
                "ran out during reduce",
                "4 of 5",
                "Introduced in1.0.0-M2 ",
                "Fixed as of1.0.0-M2.1",
                "Rejected since1.0.0-M3",
            ),
            *("Java heap to pass12 GiB fails with 11 GiB", "17 fits", "it varies", "it does not apply"),
            *("3 MiB each step", "a call of fit", "1,365 steps", "about 10 min"),
        ],
        "memory-error": ["use after free (write)", "line 14 of the script", "sd::DataBuffer::deletePrimary"],
        "releases": [
            "did not try 1.0.0-beta2",
            "1.0.0-M2 Crashed Different crash",
            "1.0.0-M2.1 Passed",
            "it refuses this configuration",
        ],
        "workarounds": [
            "a mismatch of types Passed inputs as float64 (3 trials){settings: {dtype: float64}} 1 change did not"
        ],
        "reduced": ["1 layer, 2 statements, 6 input elements", "its data stays", "beside it: weights.bin"],
        "trials": ["limit 2 GiB", "peak 1 GiB"],
    }.items():
        assert [text for text in expected if text not in page[section].text] == [], page[section].text
    for case_yaml in (
        maintainer.get(f"/runs/{run}/reduced.yaml").content,
        page["reduced-case"].raw_text.encode(),
    ):
        assert load_file("case.yaml", case_yaml, {}, {}) == validate_submission(REDUCED)


def test_untrusted_text_is_escaped_on_every_page(api, maintainer):
    texts = dict.fromkeys(("title", "op", "module", "message", "status"), MARKUP)
    signature = build_op_failure("conv1d").result.signature.model_copy(update={**texts, "frames": [MARKUP]})
    lists = {name: [MARKUP] for name in ("missing", "differences", "stack")}
    finished_run = build_op_failure(
        "conv1d", MARKUP, signature=signature, reported=signature, summary=MARKUP, **lists
    )
    url = "javascript:void(0)"
    artifacts = {"trial-1.log": f"{MARKUP}\0\ud800", "<i id=injected>.html": MARKUP}
    run = store_finished_run(api, replace(finished_run, artifacts=artifacts), title=MARKUP, source_url=url)
    create_thread(api.service.database, url, title=MARKUP, comment=f"{MARKUP} [a]({url})", error=MARKUP)
    for path in (
        f"/runs/{run}",
        f"/crashes/{signature.fingerprint}",
        "/runs",
        "/crashes",
        "/threads",
        "/sign-in",
    ):
        response = maintainer.get(path, params={"next": MARKUP})
        page = ParsedPage(response)
        assert ("injected" in response.text, page.find_all(id="injected"), page.find_all(href=url)) == (
            True,
            [],
            [],
        )
        assert "default-src 'none'; script-src 'self'" in response.headers["content-security-policy"]
    (link,) = [
        link
        for link in ParsedPage(maintainer.get(f"/runs/{run}")).find_all("a")
        if ".html" in link.attributes["href"]
    ]
    download = maintainer.get(link.attributes["href"])
    assert download.text == MARKUP
    assert download.headers["content-type"].startswith("text/plain")
    assert download.headers["content-disposition"].startswith("attachment")
    assert download.headers["content-security-policy"].startswith("sandbox")


def test_long_log_excerpt_shows_head_and_tail(api, maintainer):
    log = "\x1b[31mfirst\x1b[0m line\n" + "filler\n" * 200_000 + "last line"
    artifacts = {"trial-2.log": "earlier", "trial-10.log": log, "summary.md": "# Summary"}
    run = store_finished_run(api, replace(build_op_failure("conv1d"), artifacts=artifacts))
    response = maintainer.get(f"/runs/{run}")
    log_text = ParsedPage(response)["logs"].text
    assert (
        log_text.index("first line")
        < log_text.index("omitted")
        < log_text.index("last line")
        < log_text.index("earlier")
    )
    assert (len(response.content) < 100_000, "# Summary" in ParsedPage(response)["exports"].text) == (
        True,
        True,
    )
    assert maintainer.get(f"/runs/{run}/artifacts/trial-10.log").text == log


def test_page_waits_briefly_for_new_run_verdict(api, maintainer, monkeypatch):
    monkeypatch.setattr("crashlab_api.web.pages.runs._QUICK_RUN_SECONDS", 600)
    with (
        ThreadPoolExecutor(1) as pool,
        mock.patch.object(
            notifier := api.service.run_notifier, "watch_run", wraps=notifier.watch_run
        ) as watch_run_spy,
    ):
        pending_request = pool.submit(maintainer.get, f"/runs/{queue_run(api.service.database).id}")
        wait_until(lambda: watch_run_spy.call_count == 2)
        finish_next_run(api.service.database, build_op_failure("conv1d"))
    assert ParsedPage(pending_request.result())["summary"].text == "conv1d failed."


def test_queued_run_page_shows_blocker(api, maintainer):
    url = f"/runs/{queue_run(api.service.database).id}"
    assert "No worker is running" in maintainer.get(url).text
    queue.renew_leases(api.service.database, WORKER, [], 600)
    assert "No worker is running" not in maintainer.get(url).text
    queue_admin.pause_queue(api.service.database, "max")
    assert "paused the queue" in maintainer.get(url).text


def test_rerun_overrides_version_and_checks_ownership(api, maintainer, create_session_client):
    database = api.service.database
    run = store_finished_run(
        api, public=True, source_url="https://tracker.example/7", files={"notes.txt": b"kept"}
    )
    response = maintainer.post(f"/runs/{run}/again", data={"version": "9"})
    assert (response.status_code, ParsedPage(response)["reason"].text.partition(";")[0]) == (
        422,
        "version: DL4J has no release '9'",
    )
    for client, is_public in ((maintainer, True), (create_session_client("bo"), False)):
        url = client.post(f"/runs/{run}/again", data={"version": "beta7", "do": "triage"}).headers["location"]
        rerun = run_records.get_run(database, url.split("/")[2], SYSTEM)
        assert (rerun.version, rerun.public, bool(rerun.source_url)) == ("1.0.0-beta7", is_public, is_public)
        assert (rerun.triage is not None, files.get_file_sizes(database, rerun.id, "files")) == (
            True,
            {"notes.txt": 4},
        )


def test_rerun_and_edit_use_completed_case(api, maintainer, tmp_path):
    database = api.service.database
    run = store_completed_run(database, build_op_failure("conv1d"), completion_budget=30)
    assert (
        ParsedPage(maintainer.post(f"/runs/{run}/edit"))["code"].raw_text.strip() == COMPLETED_SCRIPT.strip()
    )
    rerun = maintainer.post(f"/runs/{run}/again").headers["location"].split("/")[2]
    submission = files.load_submission(database, rerun, tmp_path)
    assert (submission.script_text, submission.case.version) == (COMPLETED_SCRIPT, "1.19.2")
    assert sorted(submission.files) == ["notes.txt", "report.md", "repro.py"]
    assert files.load_completion_budget(database, rerun) == 30


def test_expired_run_keeps_result_and_rejects_rerun(api, maintainer):
    run = store_finished_run(api)
    retention.apply_retention(api.service.database, 0, 0)
    page = ParsedPage(maintainer.get(f"/runs/{run}"))
    assert (page["summary"].text, "were removed" in page["submitted"].text) == ("conv1d failed.", True)
    assert [maintainer.post(f"/runs/{run}/{action}").status_code for action in ("again", "edit")] == [
        410,
        410,
    ]


def test_dry_run_comment_is_shown_to_maintainers(api, maintainer, create_session_client):
    url, fingerprint = "https://tracker.example/7", build_op_failure("conv1d").result.signature.fingerprint
    run = store_finished_run(api, source_url=url)
    create_thread(api.service.database, url, comment="It would say `this`.", delivery="dry_run")
    for path in (f"/runs/{run}", f"/crashes/{fingerprint}", "/threads"):
        (article,) = ParsedPage(maintainer.get(path)).find_all("article")
        assert ("Dry run, not posted" in article.text, "It would say this." in article.text) == (True, True)
    assert "It would say this." not in create_session_client("ada").get(f"/runs/{run}").text


def test_event_stream_ends_on_sign_out(api, maintainer):
    run = queue_run(api.service.database)
    with maintainer.stream("GET", f"/runs/{run.id}/events") as stream:
        lines = stream.iter_lines()
        assert next(lines) == "event: state"
        assert maintainer.post("/sign-out").status_code == 303
        api.service.cancel_runs(run_id=run.id)
        assert "event: end" not in list(lines)


def test_nested_export_is_linked_and_downloadable(api, maintainer):
    finished_run = build_op_failure("conv1d")
    finished_run.artifacts["standalone/repro.py"] = "crash()"
    run = f"/runs/{store_finished_run(api, finished_run)}"
    link = f"{run}/artifacts/standalone/repro.py"
    assert f'href="{link}"' in maintainer.get(run).text
    assert maintainer.get(link).text == "crash()"


def test_environment_inferences_and_caveats_are_shown(api, maintainer):
    environment = Environment(
        framework="dl4j",
        runtime="11",
        gpu_memory=GiB,
        limits={"memory": "2GiB", "timeout": "30s"},
        packages=["org.nd4j:nd4j-native:1.0.0-M2.1"],
    )
    finished_run = build_op_failure(
        "conv1d",
        environment=environment,
        trials=[TRIAL],
        inferred=[{"field": "version", "value": "1.0.0-M2.1", "reason": "it is the newest release"}],
        match="status",
    )
    page = ParsedPage(maintainer.get(f"/runs/{store_finished_run(api, finished_run)}"))
    for expected_text in (
        *("JDK11", "1 GiB free", "memory 2 GiB", "timeout 30 s", "1 package"),
        *("version 1.0.0-M2.1: it is the newest release", STATUS_MATCH_CAPTION),
    ):
        assert expected_text in page["main"].text


def test_progress_is_shown_to_owner_during_and_after_run(api, create_session_client):
    database, owner = api.service.database, create_session_client("ada")
    run = queue_run(database)
    claim = queue.claim_run(database, WORKER, CAPACITY, 600)
    with database.begin_transaction() as connection:
        events.add_event(connection, run.id, "Installing")
    page = ParsedPage(owner.get(f"/runs/{run.id}"))
    assert page["summary"].text == "Running on DL4J."
    assert page["progress"].text.endswith("Installing")
    assert page.find_all("form", action=f"/runs/{run.id}/cancel")
    assert ParsedPage(owner.get("/runs")).find_all("td")[0].text == "Running"
    queue.finish_run(database, claim, replace(build_op_failure("conv1d"), artifacts={}))
    assert "Installing" in ParsedPage(owner.get(f"/runs/{run.id}"))["logs"].text


def test_thread_without_url_is_listed_by_key(api, maintainer):
    create_thread(api.service.database, None, error="GET /issues/7 returned 404")
    (article,) = ParsedPage(maintainer.get("/threads")).find_all("article")
    assert article.text.startswith("7 upstream")
    assert article.text.endswith("returned 404")


def test_negative_findings_and_different_crash_are_shown(api, maintainer):
    findings = Findings(memory_checked=True, memory={"fails_at": 4 * GiB})
    reported = build_op_failure("concat").result.signature
    finished_run = build_op_failure("conv1d", findings=findings, reported=reported)
    page = ParsedPage(maintainer.get(f"/runs/{store_finished_run(api, finished_run)}"))
    assert "Memory errorNone found" in page["findings"].text
    assert "Over 4 GiB" in page["findings"].text
    assert "Reported and observed" in page["stacks"].text
