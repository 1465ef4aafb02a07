"""End-to-end tests of the site's main flows in Chromium."""

import re

from playwright.sync_api import expect

from crashlab.store import tokens
from crashlab.store.access import SYSTEM
from crashlab.store.runs import events, files, queue, run_records
from tests.api.web.samples import FINDINGS, LAYERS, REPORT, SCRIPT, TRIAL, store_finished_run
from tests.fixtures.cases import DIVIDE_BY_ZERO_CASE
from tests.fixtures.encodings import LEGACY_LOGS
from tests.fixtures.processes import start_worker
from tests.fixtures.runs import CAPACITY, WORKER, build_op_failure, queue_run

CONV1D = DIVIDE_BY_ZERO_CASE.parent / "001-conv1d-cpu-mirror"
RUN_PAGE = re.compile(r"/runs/\w+$")
DROP_FILE_SCRIPT = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_uploaded_case_reproduces_and_appears_in_inbox(api, open_browser_page):
    page = open_browser_page()
    page.get_by_label("Files").set_input_files(
        [DIVIDE_BY_ZERO_CASE / name for name in ("case.yaml", "repro.py", "report.txt")]
    )
    expect(page.locator("#preview")).to_contain_text("ONNX Runtime 1.19.2")
    page.get_by_label("Memory limit").fill("512 MiB")
    page.keyboard.press("Control+Enter")
    expect(page.locator("h1")).to_have_text("Waiting for a worker.")
    with start_worker(api):
        expect(page.get_by_role("heading", name="Run again")).to_be_visible()
    assert page.locator("h1").inner_text().startswith("Reproduced on ONNX Runtime 1.19.2")
    assert "SIGFPE" in page.locator("#stacks").inner_text()
    assert "limit of 512 MiB" in page.locator(".chart").get_attribute("aria-label")
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("link", name="Arithmetic fault").first).to_be_visible()


def test_preview_updates_on_drop_and_input(api, open_browser_page):
    page = open_browser_page()
    page.evaluate(DROP_FILE_SCRIPT, ["net.json", LAYERS])
    expect(page.get_by_role("alert")).to_contain_text("does not specify an input shape")
    expect(page.get_by_label("Input shape")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Input shape").press_sequentially("1x3x8x8")
    expect(page.locator("#preview")).to_contain_text("[1, 3, 8, 8]")
    expect(page.get_by_label("Input shape")).to_be_focused()
    page.get_by_label("net.json").uncheck()
    page.get_by_label("Input shape").clear()
    page.get_by_label("What crashed?").fill(REPORT)
    expect(page.locator("#preview")).to_contain_text("the script repro.py")
    page.get_by_text("Edit the script").click()
    page.get_by_label("Script", exact=True).fill(f"{SCRIPT}print(2)")
    expect(page.locator("#preview")).to_contain_text("as you edited it")
    click_button(page, "Run")
    page.wait_for_url(RUN_PAGE)
    run = page.url.rpartition("/")[2]
    assert sorted(files.get_file_sizes(api.service.database, run, "files")) == ["report.txt", "repro.py"]
    assert b"print(2)" in b"".join(files.stream_file(api.service.database, run, "files", "repro.py"))


def test_shape_override_keeps_reported_action(api, open_browser_page):
    page = open_browser_page()
    page.get_by_label("What crashed?").fill((CONV1D / "report.txt").read_text())
    page.get_by_label("Files").set_input_files(CONV1D / "model.json")
    page.get_by_label("Input shape").fill("64,10,60")
    expect(page.locator("#preview")).to_contain_text("[64, 10, 60]")
    assert "to train" in page.locator("#preview").inner_text()
    click_button(page, "Run")
    page.wait_for_url(RUN_PAGE)
    assert files.load_case(api.service.database, page.url.rpartition("/")[2]).action == "train"


def test_public_checkbox_is_visible_and_resets_on_back_navigation(api, open_browser_page):
    page = open_browser_page()
    page.get_by_label("What crashed?").fill(REPORT)
    expect(page.locator("#preview")).to_contain_text("the script repro.py")
    assert page.get_by_label("Public").is_visible()
    page.get_by_label("Public").check()
    page.get_by_label("Memory limit").fill("512 MiB")
    click_button(page, "Run")
    page.wait_for_url(RUN_PAGE)
    page.go_back()
    page.get_by_label("What crashed?").fill(f"Another report.\n\n{REPORT}")
    expect(page.locator("#preview")).to_contain_text("the script repro.py")
    assert page.get_by_label("Memory limit").input_value() == ""
    click_button(page, "Run")
    page.wait_for_url(RUN_PAGE)
    assert [run.public for run in run_records.list_runs(api.service.database, SYSTEM).items] == [False, True]


def test_legacy_encoded_upload_previews_like_utf8(open_browser_page):
    page = open_browser_page()
    for paths in LEGACY_LOGS:
        texts = []
        for path in paths:
            page.goto("/")
            page.get_by_label("Files").set_input_files(path)
            expect(page.locator("#preview")).to_contain_text("Ask the reporter")
            texts.append(page.locator("#preview").inner_text())
        assert texts[0] == texts[1]
        assert "\N{REPLACEMENT CHARACTER}" not in texts[0]


def test_session_expiry_preserves_form_input(api, open_browser_page):
    page = open_browser_page()
    tokens.revoke_token(api.service.database, "max")
    page.get_by_label("What crashed?").fill(REPORT)
    expect(page.get_by_role("alert").get_by_role("link")).to_have_attribute("href", "/sign-in")
    assert page.get_by_label("What crashed?").input_value() == REPORT


def test_progress_streams_and_run_can_be_cancelled(api, open_browser_page):
    database = api.service.database

    def publish_progress(message):
        with database.begin_transaction() as connection:
            events.add_event(connection, run.id, message)
        api.service.broker.publish_change(run.id)

    run = queue_run(database)
    page = open_browser_page(f"/runs/{run.id}")
    claim = queue.claim_run(database, WORKER, CAPACITY, lease_seconds=600)
    publish_progress("Installing")
    expect(page.locator("h1")).to_have_text("Running on DL4J.")
    publish_progress("<b>Trial 1</b>")
    expect(page.locator("#progress li")).to_have_text(
        [re.compile(":..Installing$"), re.compile("<b>Trial 1</b>$")]
    )
    click_button(page, "Cancel")
    queue.release_claim(database, claim)
    expect(page.locator("h1")).to_have_text("Cancelled before it reached a verdict.")


def test_cancelled_triage_shows_its_verdict_and_memory_error(api, open_browser_page, monkeypatch):
    monkeypatch.setattr(run_records, "STOP_TIMEOUT_SECONDS", 600)
    run = queue_run(api.service.database)
    claim = queue.claim_run(api.service.database, WORKER, CAPACITY, lease_seconds=600)
    page = open_browser_page(f"/runs/{run.id}")
    click_button(page, "Cancel")
    expect(page.locator("h1")).to_have_text("Stopping.")
    finished_run = build_op_failure(
        "conv1d", verdict="reproduced", match="status", stopped=True, findings=FINDINGS
    )
    queue.finish_run(api.service.database, claim, finished_run)
    expect(page.locator("#verdict .badge")).to_have_text(["Reproduced (status)", "Stopped"])
    assert "only on the reported status or op" in page.locator("#verdict").inner_text()
    assert "The run was cancelled during reduce" in page.locator("#findings").inner_text()
    assert "did not try 1.0.0-beta2" in page.locator("#releases").inner_text()
    panel = page.locator("#memory-error")
    assert panel.locator("dd").all_inner_texts() == ["use after free (write)", "153,600 bytes", "0"]
    assert panel.locator("h3").all_text_contents() == ["Accessed at", "Allocated at", "Freed at"]
    page.goto("/")
    assert page.get_by_label("sanitize").is_checked()


def test_upload_is_preserved_on_validation_error_without_javascript(open_browser_page):
    page = open_browser_page(java_script_enabled=False)
    page.get_by_label("Files").set_input_files(
        {"name": "net.json", "mimeType": "text/plain", "buffer": LAYERS.encode()}
    )
    click_button(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("does not specify an input shape")
    page.get_by_label("Input shape").fill("1,3,8,8")
    page.keyboard.press("Enter")
    expect(page.locator("#preview")).to_contain_text("[1, 3, 8, 8]")
    click_button(page, "Run")
    expect(page.locator("#submitted")).to_contain_text("model: net.json")


def test_maintainer_ignores_merges_fixes_and_reruns_from_inbox(api, open_browser_page):
    for op in ("conv1d", "conv1d", "conv2d", "relu"):
        store_finished_run(api, build_op_failure(op))
    page = open_browser_page("/crashes")
    page.get_by_label("relu").check()
    click_button(page, "Ignore")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("conv")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("search=conv"))
    for op in ("conv1d", "conv2d"):
        page.get_by_label(op).check()
    click_button(page, "Merge")
    expect(page.locator(".page-header")).to_contain_text("3 runs")
    page.get_by_label("Fixed in").fill("1.0.0-M2.1")
    click_button(page, "Mark fixed")
    expect(page.locator(".page-header")).to_contain_text("Fixed in 1.0.0-M2.1")
    click_button(page, "Unmerge")
    expect(page.locator("h1")).to_contain_text("conv2d")
    page.get_by_label("On version").fill("beta7")
    click_button(page, "Run")
    expect(page.locator("#submitted")).to_contain_text("1.0.0-beta7")
    click_button(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")


def test_pages_fit_mobile_viewport_and_reduced_case_is_copied(api, open_browser_page):
    finished_run = build_op_failure("op" * 40, findings=FINDINGS, trials=[TRIAL])
    run = store_finished_run(api, finished_run, title="word" * 60)
    page = open_browser_page(
        viewport={"width": 360, "height": 740}, permissions=["clipboard-read", "clipboard-write"]
    )
    for path in (
        "/",
        "/crashes",
        "/runs",
        f"/crashes/{finished_run.result.signature.fingerprint}",
        f"/runs/{run}",
    ):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    page.locator("#reduced").get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download case.yaml").click()
    assert page.evaluate("navigator.clipboard.readText()") == download.value.path().read_text()


def test_api_docs_page_loads_without_external_hosts(api, open_browser_page):
    page = open_browser_page()
    page.route(lambda url: not url.startswith(api.url), lambda route: route.abort())
    page.goto("/docs")
    expect(page.get_by_text("/v1/runs", exact=True).first).to_be_visible()
    expect(page.get_by_text("Case", exact=True).first).to_be_visible()
