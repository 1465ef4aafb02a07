"""Executes one claimed run, and stores its progress messages and result."""

import logging
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import tenacity

from crashlab.cases.resolution import parse_submission_report
from crashlab.cases.routing import choose_device, get_gpu_requirement
from crashlab.domain.attachments import list_archives
from crashlab.domain.evidence import Evidence
from crashlab.domain.result import UNTRIED_VERDICTS, EarlyVerdict, FinishedRun, Result
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError, RunCancelledError
from crashlab.primitives.progress import Progress
from crashlab.store.crashes.evidence import build_report_evidence
from crashlab.store.database import TRANSIENT_ERRORS, Database
from crashlab.store.runs import events, files, queue
from crashlab_worker.host.host import Host
from crashlab_worker.pipeline.archives.extraction import extract_archives
from crashlab_worker.pipeline.run import run_case

_MAX_PROGRESS_MESSAGES = 5000
_RETRY_DELAY_SECONDS = 1

log = logging.getLogger(__name__)


class _ReroutedError(Exception):
    """The run was returned to the queue for another device."""


class RunAttempt:
    def __init__(self, database: Database, claim: queue.Claim) -> None:
        self.claim = claim
        self.progress = Progress(self._record_progress)
        self._database = database
        self._messages: list[events.ProgressMessage] = []
        self._stored_count = 0
        self._unstored_verdict: EarlyVerdict | None = None
        self._store_lock = threading.Lock()
        self._log = logging.LoggerAdapter(
            log, {"run": claim.run_id, "attempt": claim.attempt}, merge_extra=True
        )

    def execute(self, host: Host, scratch_directory: Path) -> None:
        """Execute the run and store its result, or return it to the queue. Does neither if the claim was lost."""
        try:
            finished_run, report = self._run_submission(host, scratch_directory)
            if not self._store_result(finished_run, report):
                # Requeues the run if the worker is draining. Has no effect if the lease has expired.
                queue.release_claim(self._database, self.claim)
        except _ReroutedError:
            self._log.info("Queued again for a GPU worker")
        except RunCancelledError:
            self._log.info("Stopped")
            queue.release_claim(self._database, self.claim)

    def _store_result(self, finished_run: FinishedRun, report: Evidence | None) -> bool:
        def store_run(outcome: FinishedRun) -> bool:
            pending_messages = self._messages[self._stored_count :]
            return self._retry_while_unavailable(
                lambda: queue.finish_run(self._database, self.claim, outcome, report, pending_messages)
            )

        result = finished_run.result
        with self._store_lock:
            is_stored = store_run(finished_run)
            # A cancellation may arrive between the verdict and this write.
            if not (is_stored or result.stopped or result.verdict in UNTRIED_VERDICTS):
                is_stored = store_run(
                    replace(finished_run, result=result.model_copy(update={"stopped": True}))
                )
        if result.stopped:
            self._log.info("Stopped", extra={"result_stored": is_stored})
        else:
            self._log.info(
                "Finished: %s" if is_stored else "The claim was lost, so the result was not stored: %s",
                result.verdict,
            )
        return is_stored

    def store_progress(self, min_age_seconds: float) -> bool:
        """Store pending messages once the oldest is `min_age_seconds` old, and return whether any were stored.

        A short run's messages are stored with its result, which saves a commit. An early verdict is not delayed.
        """
        with self._store_lock:
            verdict, pending_messages = self._unstored_verdict, self._messages[self._stored_count :]
            if not verdict and (
                not pending_messages or pending_messages[0][0] > time.time() - min_age_seconds
            ):
                return False
            is_stored = queue.add_progress(self._database, self.claim, pending_messages, verdict)
            if verdict:
                self._unstored_verdict = None
            self._stored_count += len(pending_messages)
        return is_stored

    def _record_progress(self, message: str) -> None:
        if len(self._messages) < _MAX_PROGRESS_MESSAGES:
            self._messages.append((time.time(), message))

    def _record_verdict(self, verdict: EarlyVerdict) -> None:
        self._unstored_verdict = verdict

    def _run_submission(self, host: Host, scratch_directory: Path) -> tuple[FinishedRun, Evidence | None]:
        """Return the finished run and the evidence in its report. Unexpected errors become could_not_run."""
        try:
            with tempfile.TemporaryDirectory(dir=scratch_directory) as directory:
                submission = self._retry_while_unavailable(
                    lambda: files.load_submission(self._database, self.claim.run_id, Path(directory))
                )
                if self._reroute_by_archives(submission, host):
                    raise _ReroutedError
                finished_run = run_case(
                    submission,
                    host,
                    self.progress,
                    self.claim.triage,
                    self._load_completion_budget(submission),
                    self._record_verdict,
                )
                report_text = finished_run.result.reported and submission.report_text
                if not report_text:
                    return finished_run, None
                return finished_run, build_report_evidence(report_text, submission.attachments)
        except RunCancelledError, _ReroutedError:
            raise
        except InvalidInputError as error:
            reason = f"The case is not valid. {error}"
        except Exception as error:
            self._log.exception("The run failed in the worker")
            cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
            reason = f"The worker failed ({cause}); this is not a result of the case. See the worker's log."
        return FinishedRun(Result(verdict="could_not_run", summary=f"Could not run. {reason}")), None

    def _load_completion_budget(self, submission: Submission) -> float:
        if submission.case.report is None:
            return 0
        return self._retry_while_unavailable(
            lambda: files.load_completion_budget(self._database, self.claim.run_id)
        )

    def _reroute_by_archives(self, submission: Submission, host: Host) -> bool:
        """Move the run to the cuda queue if its archives show that it needs a GPU, and return whether it moved.

        The API extracts no archives, so it may have routed the report without knowing its device.
        """
        if submission.case.subject or not list_archives(submission.attachments):
            return False
        try:
            report = parse_submission_report(extract_archives(submission, host, self.progress)[0])
        except CouldNotRunError:
            # run_case gives the verdict for this error.
            return False
        gpu = get_gpu_requirement(submission.case, report)
        return choose_device(submission.case, report) == "cuda" and self._retry_while_unavailable(
            lambda: queue.reroute_run(self._database, self.claim, "cuda", gpu)
        )

    def _retry_while_unavailable[Value](self, action: Callable[[], Value]) -> Value:
        """Retry `action` until the database is available or the run is cancelled, so that no work is lost."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TRANSIENT_ERRORS),
            wait=tenacity.wait_fixed(_RETRY_DELAY_SECONDS),
            sleep=self._sleep_unless_cancelled,
        )
        return retrying(action)

    def _sleep_unless_cancelled(self, seconds: float) -> None:
        self.progress.cancellation.wait(seconds)
        self.progress.raise_if_cancelled()
