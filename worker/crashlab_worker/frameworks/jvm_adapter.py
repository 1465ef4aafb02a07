"""The part of `FrameworkAdapter` that all JVM frameworks share."""

from collections.abc import Iterator

from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.adapter import FrameworkAdapter
from crashlab_worker.runtimes.runtime import JVM_RUNTIME
lazy from crashlab.domain.facts import CaseDraft, ReportFacts
lazy from crashlab_worker.frameworks.script_switches import list_script_switches
lazy from crashlab_worker.frameworks.switches import Switch
lazy from crashlab_worker.reduction.java import JAVA_GRAMMAR
lazy from crashlab_worker.reduction.reducible_case import ReducibleCase
lazy from crashlab_worker.reduction.statements import ReducibleScript
lazy from crashlab_worker.runtimes.completion import Completer
lazy from crashlab_worker.runtimes.jvm.completion.completer import JavaCompleter
lazy from crashlab_worker.runtimes.jvm.scripts.loops import instrument_loops


class JvmAdapter(FrameworkAdapter):
    """A subclass builds its launch spec and its export from the parts in runtimes/jvm/."""

    runtime = JVM_RUNTIME

    def list_script_switches(self, submission: Submission, out_of_memory: bool) -> Iterator[Switch]:
        return list_script_switches(submission, JAVA_GRAMMAR, out_of_memory)

    def add_memory_tracking(self, submission: Submission) -> Submission:
        # With its default dynamic mmap threshold, malloc retains freed buffers, and retains more as garbage
        # collections become less frequent.
        submission = submission.with_fields(env={"MALLOC_MMAP_THRESHOLD_": "131072", **submission.case.env})
        name, text = submission.case.script, submission.script_text
        return submission.with_files({name: instrument_loops(text).encode()}) if name and text else submission

    def create_completer(self, draft: CaseDraft | None, facts: ReportFacts) -> Completer:
        """Return a completer with stubs for the JDK's types. A subclass adds its own with a `StubFactory`."""
        return JavaCompleter(draft, facts) if draft else Completer()

    def create_reducible(self, submission: Submission, preserves_memory: bool) -> ReducibleCase:
        if submission.case.script:
            return ReducibleScript(submission, preserves_memory, JAVA_GRAMMAR)
        return ReducibleCase(submission, preserves_memory)
