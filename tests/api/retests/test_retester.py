import time

import pytest

from crashlab.cases.resolution import parse_submission_report, resolve_case
from crashlab.domain.findings import Findings, MemoryAccessError
from crashlab.domain.rejections import ValidationFailure
from crashlab.domain.result import Environment
from crashlab.frameworks.registry import get_spec, list_framework_names
from crashlab.primitives.units import GiB
from crashlab.settings.schema import Settings
from crashlab.store import retests
from crashlab.store.access import SYSTEM
from crashlab.store.crashes import crash_queries, crash_updates
from crashlab.store.runs import files, retention
from crashlab.store.runs.run_records import RunRequest
from crashlab.store.schema.tables import occurrences
from crashlab.store.schema.tables import runs as run_rows
from crashlab.validation.submissions import validate_submission
from crashlab_api.retests.planning import REQUIRED_PASS_COUNT, open_retest_plan
from crashlab_api.retests.retester import Retester
from tests.api.trackers.fakes.tracker import MAINTAINER, REPORTER
from tests.api.trackers.harness import CRASH_TEXT, REPORT, build_finished_run
from tests.fixtures.runs import COMPLETED_SCRIPT, queue_run, store_completed_run

OLD_VERSION, NEW_VERSION = "1.19.2", "1.20.1"


class RetestDriver:
    """Calls `Retester.run_round` explicitly. The service's own retest job must be disabled."""

    def __init__(self, harness):
        self.harness, self.budget = harness, 20

    def create_reproduced_issue(self, **issue_fields):
        issue = self.harness.tracker.open_issue(MAINTAINER, REPORT, **issue_fields)
        self.harness.finish_run()
        self.harness.wait_until_idle()
        self.backdate_occurrences()
        return issue

    def create_crashed_run(self, script, version=OLD_VERSION):
        """Queue a run of `script` with no tracker thread, finish it as crashed and return its id."""
        case = {"framework": "onnxruntime", "version": version, "script": script, "op": None, "inputs": []}
        queue_run(self.harness.database, case=case)
        run_id = self.harness.finish_run(build_finished_run(version=version))
        self.backdate_occurrences()
        return run_id

    def backdate_occurrences(self):
        with self.harness.database.begin_transaction() as connection:
            connection.execute(occurrences.update().values(seen_at=0))

    def finish_runs(self, *results):
        for result in results:
            self.harness.finish_run(result)
            self.run_round()

    def run_round(self):
        """Run one retest round, and return the `version` of each case that is queued afterwards."""
        # A probe period this long cannot end during a test.
        settings = Settings(retests_per_day=self.budget, look_for_releases=time.time() * 0.9)
        Retester(self.harness.api.service, settings).run_round()
        queued_runs = (run for run in self.harness.list_runs() if run.state == "queued")
        return [files.load_case(self.harness.database, run.id).version for run in queued_runs]

    def publish_release(self, version):
        assert self.run_round() == [None]
        self.harness.finish_run(build_finished_run("not_reproduced", version))
        return self.run_round()

    def get_crash(self):
        return crash_queries.get_crash(
            self.harness.database, build_finished_run().result.signature.fingerprint, SYSTEM
        )


@pytest.fixture
def driver(start_harness):
    return RetestDriver(start_harness(service={"retests_per_day": 0}))


def test_comment_reports_fix_in_new_release(start_harness, tracker, database_url):
    harness = start_harness(service={"retests_per_day": 0}, database_url=database_url)
    driver = RetestDriver(harness)
    issue, duplicate_issue = driver.create_reproduced_issue(), tracker.open_issue(REPORTER, CRASH_TEXT)
    assert driver.publish_release(NEW_VERSION) == [NEW_VERSION]
    assert files.load_case(harness.database, harness.list_runs()[-1].id).trials == REQUIRED_PASS_COUNT
    harness.finish_run(build_finished_run("not_reproduced", NEW_VERSION))
    assert driver.run_round() == [OLD_VERSION]
    assert "Fixed" not in harness.get_only_comment(issue)
    harness.finish_run()
    assert driver.run_round() == []
    assert harness.get_only_comment(issue).startswith(
        f"**Fixed.** This report's case passes on `{NEW_VERSION}`, and still"
    )
    assert harness.get_only_comment(duplicate_issue).startswith("**Probably fixed.**")
    assert (driver.get_crash().state, driver.get_crash().fixed_in) == ("fixed", NEW_VERSION)


@pytest.mark.parametrize(("error_line", "expected_state"), [(5, "fixed"), (6, "open")])
def test_rejection_up_to_crashing_call_is_fix(driver, error_line, expected_state):
    issue = driver.harness.tracker.open_issue(MAINTAINER, REPORT)
    driver.harness.finish_run(build_finished_run(crash_position=(5,)))
    driver.harness.wait_until_idle()
    driver.backdate_occurrences()
    driver.publish_release(NEW_VERSION)
    failure = ValidationFailure(message="The divisor must not be 0", position=(error_line,))
    driver.finish_runs(build_finished_run("different_crash", NEW_VERSION, validation_errors=[failure]))
    if expected_state == "fixed":
        driver.finish_runs(build_finished_run())
        assert driver.harness.get_only_comment(issue).startswith(
            f"**Fixed.** This report's case is rejected with a validation error on `{NEW_VERSION}`"
        )
    assert (driver.run_round(), driver.get_crash().state) == ([], expected_state)


def test_case_with_memory_error_must_pass_under_memory_checker(harness):
    findings = Findings(memory_error=MemoryAccessError(type="use_after_free", tool="checker"))
    run_id = store_completed_run(harness.database, build_finished_run(findings=findings))
    with open_retest_plan(harness.database, run_id, NEW_VERSION) as plan:
        assert all(request.submission.case.memory_check for request in (*plan.candidates, plan.control))
        for is_checked in (None, True):
            run = build_finished_run(
                "not_reproduced", NEW_VERSION, findings=Findings(memory_checked=is_checked)
            )
            assert plan.shows_fix(run.result, NEW_VERSION) == bool(is_checked)


def test_report_on_fixing_release_or_later_is_not_marked_fixed(driver, tracker):
    issue = driver.create_reproduced_issue()
    driver.publish_release(NEW_VERSION)
    driver.finish_runs(build_finished_run("not_reproduced", NEW_VERSION), build_finished_run())
    old_issue, duplicate_issue, later_issue = (
        tracker.open_issue(REPORTER, CRASH_TEXT.replace(OLD_VERSION, version))
        for version in (OLD_VERSION, NEW_VERSION, "1.21.0")
    )
    is_reported_fixed = [
        "Probably fixed" in driver.harness.get_only_comment(thread)
        for thread in (old_issue, duplicate_issue, later_issue)
    ]
    assert is_reported_fixed == [True, False, False]
    assert driver.harness.get_only_comment(issue).startswith("**Fixed.**")


@pytest.mark.parametrize(
    "results",
    [
        [build_finished_run(version=NEW_VERSION)],
        [build_finished_run("could_not_run", NEW_VERSION)],
        [build_finished_run("not_reproduced", "1.20.0")],
        [build_finished_run("not_reproduced", NEW_VERSION), build_finished_run("not_reproduced")],
    ],
    ids=["still crashes", "could not run", "another version ran", "the old release passes too"],
)
def test_other_outcomes_are_not_fixes_and_release_is_tested_once(driver, results):
    issue = driver.create_reproduced_issue()
    comment = driver.harness.get_only_comment(issue)
    driver.publish_release(NEW_VERSION)
    for result in results:
        driver.harness.finish_run(result)
        queued_runs = driver.run_round()
    assert (queued_runs, driver.harness.get_only_comment(issue), driver.get_crash().state) == (
        [],
        comment,
        "open",
    )


@pytest.mark.parametrize(
    ("second_verdict", "expected_state"), [("not_reproduced", "fixed"), ("could_not_run", "open")]
)
def test_each_distinct_rest_case_is_retained_and_must_pass(
    start_harness, database_url, second_verdict, expected_state
):
    driver = RetestDriver(start_harness(service={"retests_per_day": 0}, database_url=database_url))
    for script in ("first()\n", "second()\n", "second()\n"):
        driver.create_crashed_run(script)
    retention.apply_retention(driver.harness.database, -1, GiB)
    assert [run.expired for run in driver.harness.list_runs()] == [False, True, False]
    assert driver.publish_release(NEW_VERSION) == [NEW_VERSION, NEW_VERSION]
    driver.finish_runs(
        build_finished_run("not_reproduced", NEW_VERSION),
        build_finished_run(second_verdict, NEW_VERSION),
        build_finished_run(),
    )
    assert driver.get_crash().state == "open"
    if expected_state == "fixed":
        driver.finish_runs(build_finished_run())
    assert (driver.run_round(), driver.get_crash().state) == ([], expected_state)


def test_expired_case_keeps_crash_open(driver):
    expired_run_id, issue = driver.create_crashed_run("first()\n"), driver.create_reproduced_issue()
    with driver.harness.database.begin_transaction() as connection:
        connection.execute(run_rows.update().where(run_rows.c.id == expired_run_id).values(stored_bytes=None))
    assert driver.publish_release(NEW_VERSION) == [NEW_VERSION]
    driver.finish_runs(build_finished_run("not_reproduced", NEW_VERSION), build_finished_run())
    assert (driver.harness.get_only_comment(issue)[:10], driver.get_crash().state) == ("**Fixed.**", "open")


def test_crash_reported_on_new_release_stays_open(driver, tracker):
    driver.create_reproduced_issue()
    tracker.open_issue(REPORTER, CRASH_TEXT.replace(OLD_VERSION, NEW_VERSION))
    driver.publish_release(NEW_VERSION)
    driver.finish_runs(build_finished_run("not_reproduced", NEW_VERSION), build_finished_run())
    assert driver.get_crash().state == "open"


def test_fixed_case_reopens_when_it_crashes_again(driver):
    driver.create_crashed_run("first()\n")
    driver.publish_release(NEW_VERSION)
    driver.finish_runs(build_finished_run("not_reproduced", NEW_VERSION), build_finished_run())
    assert driver.get_crash().state == "fixed"
    new_run_id = driver.create_crashed_run("first()\n", "1.21.0")
    assert [case.run_id for case in retests.list_open_cases(driver.harness.database)] == [new_run_id]


def test_retests_respect_daily_budget(driver):
    for _ in range(3):
        driver.create_reproduced_issue()
    driver.budget = 2
    assert driver.publish_release(NEW_VERSION) == driver.run_round() == [NEW_VERSION, NEW_VERSION]
    driver.budget = 3
    assert driver.run_round() == [NEW_VERSION, NEW_VERSION, NEW_VERSION]


def test_retest_requires_new_release_and_open_crash(driver):
    driver.create_reproduced_issue()
    assert driver.publish_release(OLD_VERSION) == []
    crash_updates.set_crash_state(driver.harness.database, driver.get_crash().fingerprint, "ignored")
    assert retests.list_open_cases(driver.harness.database) == []


@pytest.mark.parametrize("kind", ["gitlab"])
def test_confidential_fix_is_not_reported_to_other_threads(driver, tracker):
    confidential_issue = driver.create_reproduced_issue(is_private=True)
    public_issue = tracker.open_issue(REPORTER, CRASH_TEXT)
    driver.publish_release(NEW_VERSION)
    driver.finish_runs(build_finished_run("not_reproduced", NEW_VERSION), build_finished_run())
    assert "Fixed" in driver.harness.get_only_comment(confidential_issue)
    assert "fixed" not in driver.harness.get_only_comment(public_issue).lower()


@pytest.mark.parametrize("framework", list_framework_names())
def test_probe_case_has_no_version(framework):
    case = validate_submission({"framework": framework, **get_spec(framework).release_probe}).case
    assert (case.framework, case.version) == (framework, None)


def build_framework_run(framework, version, verdict="reproduced"):
    return build_finished_run(verdict, environment=Environment(framework=framework, version=version))


def finish_queued_run(driver, finished_run):
    """Finish the only queued run with `finished`, and return its case as a worker would resolve it."""
    (run,) = (run for run in driver.harness.list_runs() if run.state == "queued")
    submission = files.load_submission(driver.harness.database, run.id, driver.harness.home)
    driver.finish_runs(finished_run)
    return resolve_case(submission, parse_submission_report(submission)).submission.case


def start_retest(driver, case, framework, old_version, new_version):
    driver.harness.api.service.submit_run(RunRequest(validate_submission(case), SYSTEM))
    driver.harness.finish_run(build_framework_run(framework, old_version))
    driver.backdate_occurrences()
    assert driver.publish_release(new_version) == [new_version]


BETA7, M21 = "1.0.0-beta7", "1.0.0-M2.1"
DL4J_OP = {"op": "relu", "inputs": [[1]]}
DL4J_REPORT = """DL4J 1.0.0-beta7 crashes in libnd4jcpu.so of linux-x86_64-avx2.
```java
import org.nd4j.linalg.factory.Nd4j;
public class Repro { public static void main(String[] args) { Nd4j.zeros(1); } }
```
"""


@pytest.mark.parametrize(
    ("case", "expected_builds"),
    [
        ({**DL4J_OP, "version": BETA7}, [None, "onednn"]),
        ({"report": DL4J_REPORT}, ["avx2", "onednn-avx2"]),
        ({**DL4J_OP, "report": DL4J_REPORT}, ["avx2", "onednn-avx2"]),
    ],
    ids=["case", "report", "case with report"],
)
def test_crash_that_moved_to_onednn_build_is_not_fixed(driver, case, expected_builds):
    start_retest(driver, case, "dl4j", BETA7, M21)
    results = [build_framework_run("dl4j", M21, "not_reproduced"), build_framework_run("dl4j", M21)]
    cases = [finish_queued_run(driver, result) for result in results]
    assert [(case.version, case.build) for case in cases] == [(M21, build) for build in expected_builds]
    assert (driver.run_round(), driver.get_crash().state) == ([], "open")


def test_dl4j_case_is_fixed_when_both_builds_pass(driver):
    packages = [f"org.datavec:datavec-api:{BETA7}"]
    start_retest(driver, {**DL4J_OP, "version": BETA7, "packages": packages}, "dl4j", BETA7, M21)
    results = [*[build_framework_run("dl4j", M21, "not_reproduced")] * 2, build_framework_run("dl4j", BETA7)]
    cases = [finish_queued_run(driver, result) for result in results]
    assert [(case.build, case.packages) for case in cases] == [
        (None, [f"org.datavec:datavec-api:{M21}"]),
        ("onednn", [f"org.datavec:datavec-api:{M21}"]),
        (None, packages),
    ]
    assert (driver.get_crash().state, driver.get_crash().fixed_in) == ("fixed", M21)


@pytest.mark.parametrize(
    ("control_verdict", "expected_state"), [("reproduced", "fixed"), ("not_reproduced", "open")]
)
def test_package_pins_are_dropped_in_candidate_and_control(driver, control_verdict, expected_state):
    case = {
        "framework": "onnxruntime",
        "version": OLD_VERSION,
        "script": "run()\n",
        "packages": ["onnx==1.16.0"],
    }
    start_retest(driver, case, "onnxruntime", OLD_VERSION, NEW_VERSION)
    cases = [
        finish_queued_run(driver, finished_run)
        for finished_run in (
            build_finished_run("not_reproduced", NEW_VERSION),
            build_finished_run(control_verdict),
        )
    ]
    assert [(case.version, case.packages) for case in cases] == [
        (NEW_VERSION, ["onnx"]),
        (OLD_VERSION, ["onnx"]),
    ]
    assert driver.get_crash().state == expected_state


@pytest.mark.parametrize(
    ("version", "crash_build", "expected_build"),
    [("2.5.1", None, "gpu"), ("2.5.1", "cpu", None), ("2.5.1+cpu", None, None)],
    ids=["default wheel", "substituted wheel", "requested CPU wheel"],
)
def test_crash_on_default_wheel_is_not_retested_on_cpu_wheel(harness, version, crash_build, expected_build):
    case = {"framework": "pytorch", "version": version, "script": "run()\n", "op": None, "inputs": []}
    queue_run(harness.database, case=case)
    environment = Environment(
        framework="pytorch", version=version, build=crash_build, os="linux", device="cpu"
    )
    run_id = harness.finish_run(build_finished_run(environment=environment))
    with open_retest_plan(harness.database, run_id, "2.6.0") as plan:
        builds = {request.submission.case.build for request in (*plan.candidates, plan.control)}
    assert builds == {expected_build}


def test_retest_runs_completed_case_without_completing_it_again(harness):
    run_id = store_completed_run(harness.database, build_finished_run(version=OLD_VERSION))
    with open_retest_plan(harness.database, run_id, NEW_VERSION) as plan:
        requests = [*plan.candidates, plan.control]
        assert [request.submission.case.version for request in requests] == [NEW_VERSION, OLD_VERSION]
        assert {(request.submission.script_text, request.completion_budget) for request in requests} == {
            (COMPLETED_SCRIPT, 0)
        }
