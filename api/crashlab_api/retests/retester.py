"""Retests open crashes when their framework has a new release.

Only workers can query release indexes, so the newest version is found by running a trivial case with no
`version`.
"""

import time
from dataclasses import replace
from functools import cache

from crashlab.domain.case import FrameworkName
from crashlab.domain.result import Result
from crashlab.frameworks.registry import get_spec
from crashlab.frameworks.release_order import is_newer
from crashlab.settings.schema import Settings
from crashlab.store import retests
from crashlab.store.access import SYSTEM
from crashlab.store.crashes import crash_queries, crash_updates
from crashlab.store.retests import OpenCase, Retest
from crashlab.store.runs import run_records
from crashlab.store.runs.run_records import RunRequest
from crashlab.validation.submissions import validate_submission
from crashlab_api.retests.planning import RETEST_CALLER, open_retest_plan
from crashlab_api.service.service import Service


def schedule_retests(service: Service) -> None:
    """Register the periodic retest job with `service`, unless `retests_per_day` is 0."""
    settings = service.settings
    if settings.retests_per_day:
        # Each period needs several rounds: one submits the release probe, and later ones use its result.
        interval_seconds = min(300, settings.look_for_releases / 10)
        service.add_periodic_job(interval_seconds, "retests", Retester(service, settings).run_round)


class Retester:
    """Starts and advances retests.

    Every run has an idempotency key, so several processes may do so concurrently.
    """

    def __init__(self, service: Service, settings: Settings) -> None:
        self._service, self._database, self._settings = service, service.database, settings

    def run_round(self) -> None:
        """Advance the pending retests, then start new ones within `retests_per_day`."""
        for retest in retests.list_pending_retests(self._database):
            self._advance_retest(retest)
        now, get_newest_version = time.time(), cache(self._probe_newest_version)
        get_tested_cases = cache(lambda version: retests.list_retested_cases(self._database, version))
        budget = self._settings.retests_per_day - retests.count_retests_since(self._database, now - 86400)
        for case in retests.list_open_cases(self._database) if budget > 0 else ():
            if budget <= 0 or case.seen_at > now - self._settings.look_for_releases:
                continue
            newest_version = get_newest_version(case.framework)
            if not (newest_version and is_newer(case.framework, newest_version, case.version)):
                continue
            if _get_case_key(case) not in get_tested_cases(newest_version):
                budget -= self._start_retest(case, newest_version)

    def _probe_newest_version(self, framework: FrameworkName) -> str | None:
        """Return the newest version of `framework`, or None until this period's probe run has passed."""
        probe = {"framework": framework, "trials": 1, **get_spec(framework).release_probe}
        period = int(time.time() // self._settings.look_for_releases)
        run_request = RunRequest(
            validate_submission(probe),
            RETEST_CALLER,
            title="Probe for the newest release",
            idempotency_key=f"{framework} {period}",
        )
        result = self._service.submit_run(run_request).result
        return result.environment.version if result and result.verdict == "not_reproduced" else None

    def _start_retest(self, case: OpenCase, newest_version: str) -> bool:
        """Submit the first candidate. Return False if `case` can no longer be run."""
        with open_retest_plan(self._database, case.run_id, newest_version) as plan:
            if plan is None:
                return False
            run = self._service.submit_run(plan.candidates[0])
        retests.save_retest(
            self._database,
            Retest(*_get_case_key(case), newest_version, case.version, run.id, None, "pending", time.time()),
        )
        return True

    def _advance_retest(self, retest: Retest) -> None:
        run = run_records.get_run(self._database, retest.older_run_id or retest.newer_run_id, SYSTEM)
        assert run
        if not run.ended:
            return
        if retest.older_run_id:
            has_crashed = self._reproduces_crash(run.result, retest.crash, retest.older_version)
            retest = replace(retest, outcome="fixed" if has_crashed else "inconclusive")
        else:
            retest = self._submit_next_run(retest)
        retests.save_retest(self._database, retest)
        if retest.outcome == "fixed":
            self._close_crash_if_fixed(retest.crash, retest.newer_version)

    def _close_crash_if_fixed(self, fingerprint: str, version: str) -> None:
        """Mark an open crash as fixed in `version`, once the retests of all its cases show the fix."""
        crash = crash_queries.get_crash(self._database, fingerprint, SYSTEM)
        if crash is None or crash.state != "open":
            return
        if retests.is_fixed_in_release(self._database, crash.fingerprint, version):
            crash_updates.set_crash_state(self._database, crash.fingerprint, "fixed", version)

    def _reproduces_crash(self, result: Result | None, expected_fingerprint: str, version: str) -> bool:
        """Return whether `result` ran on `version` and shows that crash, or one merged with it."""
        if not (result and result.signature and result.environment.version == version):
            return False
        observed_crash, expected_crash = (
            crash_queries.get_crash(self._database, fingerprint, SYSTEM)
            for fingerprint in (result.signature.fingerprint, expected_fingerprint)
        )
        return (
            observed_crash is not None
            and expected_crash is not None
            and observed_crash.fingerprint == expected_crash.fingerprint
        )

    def _submit_next_run(self, retest: Retest) -> Retest:
        """Submit the next candidate or, once all show a fix, the control.

        Idempotency keys find the earlier runs.
        """
        source_run_id = retests.find_source_run(self._database, retest)
        with open_retest_plan(self._database, source_run_id, retest.newer_version) as plan:
            if plan is None:
                return replace(retest, outcome="inconclusive")
            for run_request in plan.candidates:
                run = self._service.submit_run(run_request)
                retest = replace(retest, newer_run_id=run.id)
                if not run.ended:
                    return retest
                if not plan.shows_fix(run.result, retest.newer_version):
                    has_crashed = self._reproduces_crash(run.result, retest.crash, retest.newer_version)
                    return replace(retest, outcome="crashes" if has_crashed else "inconclusive")
            return replace(retest, older_run_id=self._service.submit_run(plan.control).id)


def _get_case_key(case: OpenCase) -> tuple[str, str, str]:
    return case.crash, case.source_url, case.case_digest
