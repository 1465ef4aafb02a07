"""Times the same operations through the local CLI, `crashlab submit`, REST and the web site.

    python -m benchmarks.interfaces [NAME_FILTER]

The site is timed in Chromium, from the click to the frame that shows the outcome.
The service keeps a warm sandbox, which a local command cannot.
"""

import compileall
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import measure_seconds, wait_until_idle
from benchmarks.workloads import PROJECT_ROOT, list_workloads
from crashlab.primitives.units import MiB
from tests.api.trackers.fakes.github import FakeGitHub
from tests.api.trackers.fakes.tracker import MAINTAINER
from tests.api.trackers.harness import CRASH_TEXT, REPORT
from tests.api.web.conftest import CHROMIUM_FLAGS
from tests.fixtures.cases import CRASHLAB_EXECUTABLE, DIVIDE_BY_ZERO_CASE
from tests.fixtures.processes import ServeCommand
from tests.fixtures.runs import build_script_case
from tests.fixtures.servers import wait_until

ROUND_COUNT = 3
INTERFACES = ("Local command", "`crashlab submit`", "REST", "Site")
STEPS = ("rate", "switches")
LIST_ITEM_COUNT = 50
UPLOAD_BYTES = 64 * MiB
# Playwright's own waits would add their polling interval, and load a large script into each new page.
WATCH_SCRIPT = """(window.watch = () => sessionStorage.awaited && requestAnimationFrame(() => {
    if (!document.querySelector(sessionStorage.awaited)) return watch();
    delete sessionStorage.awaited;
    setTimeout(() => console.log("shown"));
}))()"""

# Performs untimed setup and returns the function to time.
Scenario = Callable[[], Callable[[], object]]
# One scenario per entry of INTERFACES; None where the interface lacks the feature.
Row = tuple[Scenario | None, Scenario | None, Scenario | None, Scenario | None]


def create_scenario(function: Callable[..., object], *arguments: Any) -> Scenario:
    return lambda: partial(function, *arguments)


@dataclass(frozen=True)
class BenchmarkClient:
    service: ServeCommand
    page: Page
    tracker: FakeGitHub

    def run_command(self, *arguments: Any) -> dict[str, Any]:
        process = subprocess.run(
            [CRASHLAB_EXECUTABLE, *arguments, "--json"], capture_output=True, env=self.service.env
        )
        assert process.stdout, process.stderr
        return json.loads(process.stdout)

    def post_files(self, files: list[Path], **query: Any) -> dict[str, Any]:
        with ExitStack() as stack:
            parts = [
                ("report" if len(files) == 1 and file.suffix == ".txt" else "files", file) for file in files
            ]
            opened_files = [(field, stack.enter_context(file.open("rb"))) for field, file in parts]
            return (
                self.service.admin.post("/v1/runs", params=query, files=opened_files)
                .raise_for_status()
                .json()
            )

    def click_element(self, selector: str, result_selector: str) -> None:
        with self.wait_until_shown(result_selector):
            self.page.evaluate("selector => document.querySelector(selector).click()", selector)

    def select_files(self, files: list[Path]) -> None:
        with self.wait_until_shown("#preview .card:not(.placeholder)"):
            self.page.set_input_files("#files", files)

    @contextmanager
    def wait_until_shown(self, selector: str) -> Iterator[None]:
        with self.page.expect_console_message(lambda message: message.text == "shown"):
            self.page.evaluate("selector => { sessionStorage.awaited = selector; watch() }", selector)
            yield

    def create_directory(self, files: dict[str, bytes]) -> Path:
        directory = Path(tempfile.mkdtemp(dir=self.service.home))
        for name, content in files.items():
            (directory / name).write_bytes(content)
        return directory

    def create_case(self, fields: dict[str, Any], **files: bytes) -> Path:
        return self.create_directory({"case.json": json.dumps(fields).encode(), **files})


def build_parse_row(client: BenchmarkClient, log_line_count: int) -> Row:
    """Time a report that contains no case, so that the service only parses it."""
    log = "".join(f"Step {step}: loss {1 / (step + 1):.6f}\n" for step in range(log_line_count))
    report = client.create_directory({"report.txt": f"```\n{log}```\n\n{CRASH_TEXT}".encode()}) / "report.txt"

    def check_signature(signature: dict[str, Any]) -> None:
        assert signature["kind"] == "arithmetic_fault"

    def prepare_site() -> Callable[[], object]:
        client.page.goto("/")
        return partial(client.select_files, [report])

    return (
        create_scenario(lambda: check_signature(client.run_command("parse", report)["signature"])),
        create_scenario(lambda: check_signature(client.run_command("submit", report)["reported"])),
        create_scenario(lambda: check_signature(client.post_files([report], wait=120)["result"]["reported"])),
        prepare_site,
    )


def build_run_row(
    client: BenchmarkClient, directory: Path, verdict: str, triage: bool = False, upload: bool = False
) -> Row:
    """Time a run of the case in `directory`. The site's file upload is timed only if `upload` is set."""
    files = [file for file in directory.iterdir() if file.is_file() and file.name != "expected.json"]
    query = {"triage": True, "only": ",".join(STEPS)} if triage else {}
    only = ["--only", query["only"]] if triage else []
    click_submit = partial(
        client.click_element, f"button[value={'triage' if triage else 'run'}]", f"#verdict.{verdict}"
    )

    def check_verdict(result: dict[str, Any]) -> None:
        assert result["verdict"] == verdict, result["summary"]

    def prepare_site() -> Callable[[], object]:
        client.page.goto("/")
        checkbox_script = (
            "(boxes, steps) => boxes.forEach((box) => (box.checked = steps.includes(box.value)))"
        )
        client.page.locator("input[name=only]").evaluate_all(checkbox_script, list(STEPS))
        if upload:
            return lambda: (client.select_files(files), click_submit())
        client.select_files(files)
        return click_submit

    return (
        create_scenario(
            lambda: check_verdict(client.run_command("triage" if triage else "run", directory, *only))
        ),
        create_scenario(lambda: check_verdict(client.run_command("submit", directory, *only))),
        create_scenario(lambda: check_verdict(client.post_files(files, wait=120, **query)["result"])),
        prepare_site,
    )


def build_training_row(client: BenchmarkClient, name: str) -> Row:
    (workload,) = (workload for workload in list_workloads() if workload.name == name)
    return build_run_row(client, client.create_case(workload.build_case()), "not_reproduced")


def build_upload_row(client: BenchmarkClient) -> Row:
    case = build_script_case(f"import os\nassert os.path.getsize('data') == {UPLOAD_BYTES}")
    directory = client.create_case(case, data=random.Random(0).randbytes(UPLOAD_BYTES))
    return build_run_row(client, directory, "not_reproduced", upload=True)


def build_cancel_row(client: BenchmarkClient) -> Row:
    """Time a cancellation until the trial has stopped. A local run is cancelled with SIGINT."""
    case = client.create_case(build_script_case("import time\ntime.sleep(100)")) / "case.json"

    def prepare_local_cancel() -> Callable[[], object]:
        process = subprocess.Popen(
            [CRASHLAB_EXECUTABLE, "run", case],
            stderr=subprocess.PIPE,
            env=client.service.env,
            preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
        )
        assert process.stderr
        assert any(b"Trial 1" in line for line in process.stderr)
        return lambda: (process.send_signal(signal.SIGINT), process.communicate())

    def prepare_service_cancel(uses_site: bool) -> Callable[[], object]:
        run = client.post_files([case], wait=0.5 + random.random())["id"]
        if uses_site:
            client.page.goto(f"/runs/{run}")
            cancel = partial(client.click_element, "#verdict form button", "#verdict.cancelled")
        else:
            cancel = partial(client.service.admin.post, f"/v1/runs/{run}/cancel")
        return lambda: (cancel(), client.service.wait_for_record(run=run, message="Stopped"))

    return (
        prepare_local_cancel,
        None,
        partial(prepare_service_cancel, False),
        partial(prepare_service_cancel, True),
    )


def build_list_row(client: BenchmarkClient, collection: str) -> Row:
    for number in range(LIST_ITEM_COUNT):
        report = f"java.lang.RuntimeException: Op [op_{chr(97 + number % 26)}{'x' * (number // 26)}] execution failed"
        client.service.admin.post("/v1/runs?wait=60", content=report, headers={"Content-Type": "text/plain"})

    def request_over_rest() -> None:
        assert len(client.service.admin.get(f"/v1/{collection}").json()["items"]) == LIST_ITEM_COUNT

    def prepare_site() -> Callable[[], object]:
        client.page.goto("/")
        return partial(
            client.click_element, f"nav [href='/{collection}']", f"tbody tr:nth-child({LIST_ITEM_COUNT})"
        )

    return None, None, create_scenario(request_over_rest), prepare_site


def build_log_download_row(client: BenchmarkClient) -> Row:
    case = (
        client.create_case(build_script_case("for step in range(50_000): print('Step', step)")) / "case.json"
    )
    run = client.post_files([case], wait=120)["id"]

    def request_over_rest() -> None:
        (log,) = client.service.admin.get(f"/v1/runs/{run}/artifacts").json()["items"]
        assert "Step 49999" in client.service.admin.get(log["url"]).text

    def download_log() -> None:
        with client.page.expect_download() as download_info:
            client.click_element("#logs a.button", "body")
        assert "Step 49999" in download_info.value.path().read_text()

    def prepare_site() -> Callable[[], object]:
        client.page.goto(f"/runs/{run}")
        return download_log

    return None, None, create_scenario(request_over_rest), prepare_site


def build_import_row(client: BenchmarkClient) -> Row:
    def import_reports() -> None:
        assert client.run_command("import", "upstream", client.tracker.project)["crash"] == LIST_ITEM_COUNT

    def prepare_reports() -> Callable[[], object]:
        client.tracker.webhook_url = None
        for _ in range(LIST_ITEM_COUNT):
            client.tracker.open_issue(MAINTAINER, REPORT)
        return import_reports

    return prepare_reports, None, None, None


def build_comment_row(client: BenchmarkClient) -> Row:
    def wait_for_comment() -> None:
        issue = client.tracker.open_issue(MAINTAINER, REPORT)
        (comment,) = wait_until(lambda: client.tracker.get_bot_comments(issue))
        assert "ONNX Runtime 1.19.2" in comment, comment

    def prepare_webhook() -> Callable[[], object]:
        client.tracker.webhook_url = f"{client.service.url}/v1/hooks/upstream"
        # The bot posts at most one comment per second.
        time.sleep(1 + random.random())
        return wait_for_comment

    return None, None, prepare_webhook, None


ROWS: dict[str, Callable[[BenchmarkClient], Row]] = {
    "Read a report of 4 KB": partial(build_parse_row, log_line_count=160),
    "Read a report of 2 MB": partial(build_parse_row, log_line_count=78_000),
    "Run a small DL4J model": partial(build_training_row, name="DL4J small"),
    "Run a small PyTorch model": partial(build_training_row, name="PyTorch small"),
    "Upload 64 MiB, and run a script": build_upload_row,
    "Triage a crash's rate and switches": partial(
        build_run_row, directory=DIVIDE_BY_ZERO_CASE, verdict="reproduced", triage=True
    ),
    "Cancel a run": build_cancel_row,
    f"List {LIST_ITEM_COUNT} runs": partial(build_list_row, collection="runs"),
    f"List {LIST_ITEM_COUNT} crashes": partial(build_list_row, collection="crashes"),
    "Fetch a run's log": build_log_download_row,
    "Respond to a tracker's webhook with a comment": build_comment_row,
    f"Import {LIST_ITEM_COUNT} reports": build_import_row,
}


def measure_row(row: Row) -> Iterator[str]:
    """Return each scenario's median time as a table cell. Rounds are interleaved, after one warm-up round."""
    times: dict[Scenario, list[float]] = {scenario: [] for scenario in row if scenario}
    for scenario in times:
        scenario()()
    for _ in range(ROUND_COUNT):
        for scenario, seconds in times.items():
            function = scenario()
            wait_until_idle()
            seconds.append(measure_seconds(function))
    return (f"{1000 * statistics.median(times[scenario]):,.0f} ms" if scenario else "" for scenario in row)


def open_client(stack: ExitStack) -> BenchmarkClient:
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    tracker = stack.enter_context(FakeGitHub())
    table = {**tracker.get_settings(), "attachment_hosts": []}
    lines = [f"{name} = {json.dumps(value)}" for name, value in table.items()]
    (home / "crashlab.toml").write_text("\n".join(["[trackers.upstream]", *lines]))
    service = stack.enter_context(ServeCommand(home))
    service.wait_for_record(message="Ready")
    chromium = stack.enter_context(sync_playwright()).chromium
    browser = chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
    page = browser.new_page(base_url=service.url)
    page.add_init_script(WATCH_SCRIPT)
    page.goto("/")
    page.get_by_label("Token").fill((home / "admin-token").read_text().strip())
    page.keyboard.press("Enter")
    page.wait_for_selector("#new-run")
    return BenchmarkClient(service, page, tracker)


def main(name_filter: str = "") -> None:
    # An installed package has precompiled bytecode.
    for package in ("core", "worker", "api", "cli"):
        compileall.compile_dir(PROJECT_ROOT / package, quiet=1)
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"
    print(f"| Operation | {' | '.join(INTERFACES)} |\n{'|---' * (1 + len(INTERFACES))}|")
    with ExitStack() as stack:
        client = open_client(stack)
        for name, build_row in ROWS.items():
            if name_filter in name:
                print(f"| {name} | {' | '.join(measure_row(build_row(client)))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
