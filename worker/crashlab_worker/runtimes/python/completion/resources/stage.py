"""`ResourceStage`: completes a candidate with its missing files, downloads, arguments and packages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from crashlab.domain.facts import ReportFacts
from crashlab_worker.runtimes.completer_composition import map_lines
from crashlab_worker.runtimes.completion import Candidate, CompletionStage, Failure, Stub
from crashlab_worker.runtimes.python.completion.resources.arguments import add_arguments, add_variables
from crashlab_worker.runtimes.python.completion.resources.array_repairs import list_array_repairs
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext
from crashlab_worker.runtimes.python.completion.resources.downloads import DOWNLOAD_RULES, add_download_stubs
from crashlab_worker.runtimes.python.completion.resources.files import (
    FileStubBuilder,
    add_output_directories,
    add_relocations,
)
from crashlab_worker.runtimes.python.completion.resources.formats import READERS, SUFFIX_FORMATS
from crashlab_worker.runtimes.python.completion.resources.packages import add_mocked_imports, list_packages
from crashlab_worker.runtimes.python.completion.resources.plan import ResourcePlan
from crashlab_worker.runtimes.python.completion.resources.rendering import is_prologue_line, render_script
from crashlab_worker.runtimes.python.completion.resources.repairs import MISSING_FILE, list_resource_repairs
from crashlab_worker.runtimes.python.completion.resources.toolkit import ResourceToolkit, merge_toolkits
from crashlab_worker.runtimes.python.completion.stubs.mismatches import find_mismatches
from crashlab_worker.runtimes.python.completion.stubs.toolkit import StubToolkit, select_toolkit

_LIBRARY_DIRECTORY = Path(__file__).with_name("library")
COMMON_TOOLKIT = ResourceToolkit(
    libraries=(_LIBRARY_DIRECTORY / "files.py", _LIBRARY_DIRECTORY / "downloads.py"),
    readers=READERS,
    suffix_formats=SUFFIX_FORMATS,
    download_rules=DOWNLOAD_RULES,
    content_error_pattern=(
        r"UnpicklingError|BadZipFile|JSONDecodeError|UnidentifiedImageError|Ran out of input|[Tt]runcated file"
        r"|file is truncated|file signature not found|Error parsing message|KeyError"
    ),
)
_MAX_SEED = 2**31


class ResourceStage(CompletionStage[ResourcePlan]):
    def __init__(
        self, facts: ReportFacts, stub_toolkits: Sequence[StubToolkit], toolkits: Sequence[ResourceToolkit]
    ) -> None:
        self._facts, self._stub_toolkits = facts, stub_toolkits
        self._toolkit = merge_toolkits([*toolkits, COMMON_TOOLKIT])

    def list_initial_states(self, base: Candidate) -> Iterator[ResourcePlan]:
        yield ResourcePlan()
        if MISSING_FILE.search(self._facts.text):
            yield ResourcePlan(is_enabled=False)

    def apply_state(self, base: Candidate, state: ResourcePlan) -> Candidate:
        return self._complete_candidate(base, state)[0]

    def list_repairs(self, base: Candidate, state: ResourcePlan, failure: Failure) -> Iterator[ResourcePlan]:
        if failure.outcome == "passed" or re.search(self._toolkit.content_error_pattern, failure.message):
            yield from self._list_effective_plans(
                base, state, replace(state, model_index=state.model_index + 1)
            )
        if failure.outcome in ("passed", "timed_out") or not state.is_enabled:
            return
        candidate, context = self._complete_candidate(base, state)
        line_map = map_lines(candidate.submission.script_text or "", context.code)
        lines = tuple(line_map[line] for line in failure.script_lines if line in line_map)
        plans = list_resource_repairs(context, self._toolkit, replace(failure, script_lines=lines))
        yield from (plan for plan in plans if plan != state)
        yield from (plan for plan, _ in self._list_array_repairs(context, failure))

    def list_alternatives(self, base: Candidate, state: ResourcePlan) -> Iterator[ResourcePlan]:
        stubs = self._complete_candidate(base, state)[1].changes.stubs
        if not state.variant and any(stub.kind != "edit" for stub in stubs):
            yield replace(state, variant=1)

    def list_scaled(self, base: Candidate, state: ResourcePlan, failure: Failure) -> Iterator[ResourcePlan]:
        return self._list_effective_plans(base, state, replace(state, is_full_size=True))

    def find_faulty_stub(self, base: Candidate, state: ResourcePlan, failure: Failure) -> Stub | None:
        candidate, context = self._complete_candidate(base, state)
        file_stub = next((stub for stub in context.changes.stubs if stub.kind == "file"), None)
        message = f"{failure.error_type}: {failure.message}"
        is_about_file = re.search(self._toolkit.content_error_pattern, message) or MISSING_FILE.search(
            message
        )
        script = candidate.submission.script_text or ""
        if file_stub and (is_about_file or is_prologue_line(script, failure.script_line or 0)):
            return file_stub
        return next((stub for _, stub in self._list_array_repairs(context, failure)), None)

    def _list_effective_plans(
        self, base: Candidate, plan: ResourcePlan, changed_plan: ResourcePlan
    ) -> Iterator[ResourcePlan]:
        """Yield `changed_plan` unless it gives the same candidate as `plan`."""
        if self.apply_state(base, changed_plan) != self.apply_state(base, plan):
            yield changed_plan

    def _list_array_repairs(
        self, context: ResourceContext, failure: Failure
    ) -> Iterator[tuple[ResourcePlan, Stub]]:
        plan, stub_toolkit = context.plan, context.inference.toolkit
        patterns = (*self._toolkit.mismatch_patterns, *stub_toolkit.mismatch_patterns)
        for mismatch in find_mismatches(failure.message, patterns):
            for key, (spec, stub) in context.changes.arrays.items():
                for repaired in list_array_repairs(spec, mismatch, stub_toolkit.is_channels_last):
                    yield replace(plan, arrays={**plan.arrays, key: repaired}), stub

    def _complete_candidate(self, base: Candidate, plan: ResourcePlan) -> tuple[Candidate, ResourceContext]:
        submission, case = base.submission, base.submission.case
        stub_toolkit = select_toolkit(submission.script_text or "", self._stub_toolkits)
        context = ResourceContext(base, plan, self._facts, stub_toolkit)
        if not (plan.is_enabled and case.script):
            return base, context
        packages = list_packages(context, add_mocked_imports(context))
        add_arguments(context)
        add_variables(context)
        add_relocations(context)
        add_output_directories(context)
        has_downloaded_files = add_download_stubs(context, self._toolkit)
        FileStubBuilder(context, self._toolkit, has_downloaded_files).add_stubs()
        changes = context.changes
        if not changes.stubs:
            return base, context
        script = render_script(context, self._toolkit.libraries)
        fields = {
            "packages": packages,
            "env": changes.variables,
            "seed": (case.seed + plan.variant) % _MAX_SEED,
        }
        changed_fields = {name: value for name, value in fields.items() if value != getattr(case, name)}
        submission = submission.with_files({case.script: script.encode()}).with_fields(**changed_fields)
        return Candidate(submission, (*base.stubs, *changes.stubs)), context
