"""Turns a candidate into the case that runs: adds the report's fields and a release, and records what was inferred."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from crashlab.cases.release_changes import move_to_release
from crashlab.cases.resolution import Provenance, ResolvedCase, read_unversioned_packages
from crashlab.domain.case import merge_fields
from crashlab.domain.report import Inference
from crashlab.domain.signature import OUT_OF_MEMORY
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.validation.submissions import validate_submission
from crashlab_worker.completion.fault_lines import find_calling_lines, find_reporter_lines
from crashlab_worker.completion.releases.ranking import RankedRelease
from crashlab_worker.completion.sources import CandidateSource
from crashlab_worker.frameworks.registry import get_adapter
from crashlab_worker.host.host import Host
from crashlab_worker.reproduction.host_case import HostCase, adapt_to_host
from crashlab_worker.reproduction.invented_causes import is_unverifiable_exhaustion
from crashlab_worker.runtimes.completion import Candidate, Stub

_MEMORY_LIMITS = ("memory", "heap", "off_heap", "gpu_memory")
_STUB_FIELDS = {"value": "stub", "file": "stub", "edit": "edit", "scale": "scale"}


@dataclass(frozen=True)
class CandidateCase:
    """A candidate on one release."""

    source: CandidateSource
    candidate: Candidate
    release: RankedRelease
    # The case for the reporter's device. `host_case` differs from it if this host lacks that device.
    submission: Submission
    host_case: HostCase

    @property
    def resolved_case(self) -> ResolvedCase:
        return self.host_case.resolved_case

    @property
    def executed(self) -> Submission:
        return self.resolved_case.submission

    @property
    def stubs(self) -> tuple[Stub, ...]:
        return self.candidate.stubs

    @property
    def lacks_memory_evidence(self) -> bool:
        """Whether it is a script with invented values, which too vague an out-of-memory report can never match."""
        reported, case = self.resolved_case.reported, self.executed.case
        is_invented_script = self.resolved_case.provenance == "invented" and case.op is None
        return (
            is_invented_script and reported is not None and is_unverifiable_exhaustion(reported, case.limits)
        )

    @cached_property
    def reporter_lines(self) -> frozenset[int]:
        """The lines of the executed script that are the reporter's, or without a draft, that call a reported op."""
        if (draft := self.source.draft) is None:
            return find_calling_lines(self.executed.script_text or "", self.source.operation_names)
        scripts = [draft.code]
        if self.host_case.is_cpu_fallback:
            with suppress(CouldNotRunError):
                rewritten, _ = get_adapter(draft.submission.case).rewrite_for_cpu(draft.submission)
                scripts.append(rewritten.script_text or "")
        return find_reporter_lines(self.executed.script_text or "", scripts)


def compute_case_key(submission: Submission) -> Hashable:
    """Return a value that is equal for two submissions if their trials are the same."""
    return submission.case.model_dump_json(exclude={"title", "report"}), frozenset(submission.files.items())


class CandidateCaseBuilder:
    """Builds the case for a candidate and a release.

    `submission` is the user's unmodified submission, and `resolved_case` is its merge with the report.
    """

    def __init__(self, submission: Submission, resolved_case: ResolvedCase, host: Host) -> None:
        assert resolved_case.report
        self._submission, self._resolved_case, self._report = submission, resolved_case, resolved_case.report
        self._host = host

    def add_reported_fields(self, source: CandidateSource, candidate: Candidate) -> Submission:
        """Return the validated case of `candidate`. The user's fields and the reporter's limits take precedence.

        Raises `InvalidInputError`.
        """
        if source.is_original:
            return candidate.submission
        report, fields = self._report, candidate.submission.case.to_dict()
        if source.draft:
            defaults = source.draft.submission.case.to_dict()
            defaults.pop("script")
        else:
            defaults = self._get_reported_fields()
            if source.is_from_error:
                # The rebuilt call uses no GPU, whichever device the reporter's program used.
                defaults.pop("device", None)
        if report.signature and report.signature.kind in OUT_OF_MEMORY:
            # A sufficiently low memory limit causes an out-of-memory error in any case.
            limits = fields.get("limits", {})
            fields["limits"] = {name: value for name, value in limits.items() if name not in _MEMORY_LIMITS}
        fields = merge_fields(defaults, fields)
        fields = merge_fields(fields, {"limits": report.limits.model_dump(exclude_none=True)})
        fields = self._apply_user_fields(fields)
        files = {**self._submission.files, **candidate.submission.files}
        while True:
            try:
                return validate_submission(fields, files)
            except InvalidInputError as error:
                # A snapshot or a custom build is not installable, so the release is ranked as if unknown.
                name = error.problems[0].field
                if (
                    name not in ("version", "build")
                    or name in self._submission.case.to_dict()
                    or not fields.pop(name, None)
                ):
                    raise

    def build_case(
        self, source: CandidateSource, candidate: Candidate, release: RankedRelease
    ) -> CandidateCase:
        """Return the case that runs `candidate` on `release`.

        Raises `InvalidInputError`, or `CouldNotRunError` if the case cannot be rewritten for the CPU.
        """
        base = self.add_reported_fields(source, candidate)
        submission = _move_to_ranked_release(base, release)
        release_inferences = list(_list_release_inferences(base, submission, release))
        replaced_fields = {inference.field for inference in release_inferences}
        inferred = [
            *release_inferences,
            *(inference for inference in source.inferred if inference.field not in replaced_fields),
            *map(_convert_stub, candidate.stubs),
        ]
        has_invented_values = any(stub.kind != "edit" for stub in candidate.stubs)
        provenance: Provenance = "invented" if has_invented_values else source.provenance
        resolved_case = replace(
            self._resolved_case,
            submission=submission,
            inferred=tuple(dict.fromkeys(inferred)),
            provenance=provenance,
            # A stated version that is not installable was removed from `base`.
            is_version_inferred=self._resolved_case.is_version_inferred or base.case.version is None,
            unversioned_packages=read_unversioned_packages(base) if provenance != "submitted" else {},
        )
        return CandidateCase(source, candidate, release, submission, adapt_to_host(resolved_case, self._host))

    def _get_reported_fields(self) -> dict[str, Any]:
        report = self._report
        inferred = {inference.field: inference.value for inference in report.inferred}
        fields = {
            "title": report.title,
            "version": report.version or inferred.get("version"),
            "build": report.build,
            # A GPU in the reporter's environment does not imply that the crash requires one.
            "device": None if "device" in inferred and report.gpu else report.device,
        }
        return {name: value for name, value in fields.items() if value}

    def _apply_user_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        user_fields = self._submission.case.to_dict()
        if "packages" in user_fields:
            user_fields["packages"] = list(
                dict.fromkeys([*user_fields["packages"], *fields.get("packages", ())])
            )
        return merge_fields(fields, user_fields)


def _move_to_ranked_release(submission: Submission, release: RankedRelease) -> Submission:
    case = submission.case
    if release.version and release.version != case.version:
        moved_submission = move_to_release(submission, release.version)[0]
        # If `case.version` is unset, the case's packages and runtime are not specific to another release.
        submission = (
            moved_submission
            if case.version
            else submission.with_fields(
                version=release.version, build=case.build and moved_submission.case.build
            )
        )
    if release.build and not case.build:
        submission = submission.with_fields(build=release.build)
    pins = {package.name: f"{package.name}=={package.version}" for package in release.packages}
    if pins.keys() & set(submission.case.packages):
        submission = submission.with_fields(
            packages=[pins.get(name, name) for name in submission.case.packages]
        )
    return submission


def _list_release_inferences(
    base: Submission, moved_submission: Submission, release: RankedRelease
) -> Iterator[Inference]:
    for name in ("version", "build"):
        value = getattr(moved_submission.case, name)
        if value and value != getattr(base.case, name):
            yield Inference(field=name, value=value, reason=release.evidence)
    for package in release.packages:
        if package.name in base.case.packages:
            yield Inference(
                field="packages", value=f"{package.name}=={package.version}", reason=package.evidence
            )


def _convert_stub(stub: Stub) -> Inference:
    separator = " = " if stub.kind == "value" else ": "
    return Inference(
        field=_STUB_FIELDS[stub.kind], value=f"{stub.name}{separator}{stub.value}", reason=stub.evidence
    )
