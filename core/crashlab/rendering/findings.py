"""Renders triage findings as sentences. Each `describe_*` function returns None if its finding is absent."""

from collections.abc import Sequence

from crashlab.domain.findings import Findings, Leak, Memory, MemoryAccessError, Rate, Reduced, ReleaseTrial
from crashlab.primitives.formatting import format_count, format_list
from crashlab.primitives.units import format_size

_LIMIT_LABELS = {
    "memory": "of memory",
    "heap": "of Java heap",
    "off_heap": "off the heap",
    "gpu_memory": "of GPU memory",
}


def describe_findings(findings: Findings) -> list[str]:
    """Return one description per finding, the most useful to a maintainer first."""
    leak, rate = findings.leak, findings.rate
    sentences = [
        describe_memory_error_cause(findings),
        describe_leak(leak) if leak and leak.leaking else None,
        describe_memory(findings.memory),
        describe_switches(findings),
        describe_releases(findings),
        describe_untried_releases(findings.untried_releases),
        describe_builds(findings.releases or []),
        describe_reduction(findings.reduced),
        describe_rate(rate) if rate and 0 < rate.crashed < rate.trials else None,
    ]
    return [sentence for sentence in sentences if sentence]


def split_summary(summary: str, findings: Findings) -> tuple[str, str]:
    """Split `summary` into the verdict text and the descriptions of `findings` that triage added to it."""
    sentences = [sentence for sentence in describe_findings(findings) if sentence in summary]
    for sentence in sentences:
        summary = summary.replace(sentence, "")
    return summary.strip(), " ".join(sentences)


def describe_memory_error_cause(findings: Findings) -> str | None:
    """Describe the memory error and, in the same sentence, its trigger."""
    access = describe_memory_error(findings.memory_error)
    if not (access and findings.trigger):
        return access
    return f"The crash is triggered by {findings.trigger}: {access[0].lower()}{access[1:]}"


def describe_memory_error(error: MemoryAccessError | None) -> str | None:
    if error is None:
        return None
    subject = f"`{error.function}`" if error.function else "Native code"
    verb = {"read": "reads", "write": "writes", None: "accesses memory"}[error.access]
    context = [
        error.thread and error.block and f"thread {error.thread} of block {error.block}",
        error.op and f"op {error.op}",
        error.script_line and f"line {error.script_line} of the script",
    ]
    details = ", ".join(part for part in context if part)
    return f"{subject} {verb} {_describe_address(error)}{_describe_buffer(error)}" + (
        f" ({details})." if details else "."
    )


def _describe_buffer(error: MemoryAccessError) -> str:
    """Return the clauses that identify the buffer. The buffer nearest to a wild access may be unrelated to it."""
    if error.type == "wild_access" or error.allocation_size is None:
        return ""
    allocator = next((frame for frame in error.allocated_at if "+0x" not in frame), None)
    clauses = [
        allocator and f", allocated by `{allocator}`",
        error.same_size_input and f", the size of `{error.same_size_input}`",
    ]
    return "".join(filter(None, clauses))


def _describe_address(error: MemoryAccessError) -> str:
    size, offset = error.allocation_size, error.offset
    if size is None or offset is None:
        return "through a null pointer" if error.type == "null_dereference" else "at an invalid address"
    article = "the nearest" if error.type == "wild_access" else "a"
    buffer = f"{article} {'freed ' if error.type == 'use_after_free' else ''}buffer of {format_count(size, 'byte')}"
    if offset < 0:
        return f"{format_count(-offset, 'byte')} before {buffer}"
    if offset > size:
        return f"{format_count(offset - size, 'byte')} past the end of {buffer}"
    if error.type == "heap_buffer_overflow":
        return f"just past the end of {buffer}"
    return f"at offset {offset:,} of {buffer}"


def describe_rate(rate: Rate | None) -> str | None:
    return f"It crashed in {rate.crashed} of {format_count(rate.trials, 'trial')}." if rate else None


def describe_leak(leak: Leak | None) -> str | None:
    if leak is None:
        return None
    if not leak.leaking:
        if leak.steps == 0:
            return "There is no leak: it runs out of memory in its first step."
        span = f"over {format_count(leak.steps, 'step')}" if leak.steps else "steadily"
        return f"{'GPU memory' if leak.on_gpu else 'Memory'} does not grow {span}."
    step = f" ({leak.step})" if leak.step else ""
    exhaustion = (
        f", and reaches its limit after about {format_count(leak.steps_to_exhaustion, 'step')}"
        if leak.steps_to_exhaustion
        else ""
    )
    memory_label = f" {_LIMIT_LABELS['gpu_memory']}" if leak.on_gpu else ""
    return f"The case leaks {format_size(leak.bytes_per_step)}{memory_label} a step{step}{exhaustion}."


def describe_memory(memory: Memory | None) -> str | None:
    if memory is None:
        return None
    sentences = []
    if memory.passes_at and memory.fails_at:
        passing_size, failing_size = format_size(memory.passes_at), format_size(memory.fails_at)
        sentences.append(
            f"The case passes with {passing_size} {_LIMIT_LABELS[memory.limit]}, and fails with {failing_size}."
        )
    elif memory.fails_at:
        sentences.append(
            f"The case needs more than {format_size(memory.fails_at)} {_LIMIT_LABELS[memory.limit]}."
        )
    if memory.largest_batch is not None:
        batch_text = (
            f"A batch of {memory.largest_batch:,}" if memory.largest_batch else "Not even a batch of 1"
        )
        sentences.append(f"{batch_text} fits within its own limits.")
    return " ".join(sentences) or None


def describe_switches(findings: Findings) -> str | None:
    changes = [f"with {switch.change}" for switch in findings.switches or [] if switch.outcome == "passed"]
    if not changes:
        # A setting that turns the crash into an error often identifies the missing validation.
        for switch in findings.switches or []:
            changes_operands = "inputs" in switch.fields or "script" in switch.fields
            if switch.outcome == "different_crash" and switch.note and not changes_operands:
                return f"With {switch.change}, it fails in another way: {switch.note.rstrip('.')}."
        return None
    if findings.trigger and not findings.memory_error:
        return f"The crash is triggered by {findings.trigger}: the case passes {format_list(changes, 'or')}."
    return f"The case passes {format_list(changes, 'or')}."


def describe_releases(findings: Findings) -> str | None:
    """Describe only the releases that were run. `findings.releases` is ordered oldest first."""
    trials = findings.releases or []
    if not any(trial.outcome == "crashed" for trial in trials):
        return None
    regression = findings.introduced_in and f"The crash began in {findings.introduced_in}."
    return " ".join(filter(None, [regression, _describe_later_releases(trials, findings)])) or None


def _describe_later_releases(trials: Sequence[ReleaseTrial], findings: Findings) -> str | None:
    """Describe the last release in `trials` that crashed, and the outcome of those after it."""
    crashing_trials = [trial for trial in trials if trial.outcome == "crashed"]
    first_crash, last_crash = crashing_trials[0], crashing_trials[-1]
    later_trials = [
        trial for trial in trials[trials.index(last_crash) :] if trial.version != last_crash.version
    ]
    if fix := _describe_fix(last_crash, later_trials, findings):
        return fix
    if passing := next((trial for trial in later_trials if trial.outcome == "passed"), None):
        return f"It crashes on {last_crash.version}, and passes on {passing.name}."
    if rejection := next((trial for trial in later_trials if trial.outcome == "rejected"), None):
        return f"It crashes on {last_crash.version}, and {rejection.name} rejects the input{_quote_note(rejection)}."
    if different_crash := next((trial for trial in later_trials if trial.outcome == "different_crash"), None):
        error_text = (different_crash.note or "").rstrip(".")
        return f"It crashes on {last_crash.version}, and {different_crash.version} fails in another way: {error_text}."
    if first_crash.version != last_crash.version:
        return f"It crashes on {first_crash.version}, and still on {last_crash.version}."
    return None


def _describe_fix(
    last_crash: ReleaseTrial, later_trials: Sequence[ReleaseTrial], findings: Findings
) -> str | None:
    """Describe the earlier of `fixed_in` and `rejected_since`, and then the other."""
    boundaries = {("passed", findings.fixed_in), ("rejected", findings.rejected_since)}
    fixes = {trial.version: trial for trial in later_trials if (trial.outcome, trial.version) in boundaries}
    if not fixes:
        return None
    first_fix, *later_fixes = fixes.values()
    versions = _list_versions(later_trials)
    inconclusive_versions = versions[: versions.index(first_fix.version)]
    clause = f"{last_crash.version} still crashes"
    if inconclusive_versions:
        clause += f", though the result on {format_list(inconclusive_versions)} was inconclusive"
    if first_fix.outcome == "passed":
        sentence = f"It is fixed {'by' if inconclusive_versions else 'in'} {first_fix.version}, and {clause}."
    else:
        sentence = (
            f"Release {clause}. Since {first_fix.version} the input is rejected{_quote_note(first_fix)}."
        )
    for fix in later_fixes:
        outcome = "the case passes" if fix.outcome == "passed" else f"the input is rejected{_quote_note(fix)}"
        sentence += f" Since {fix.version} {outcome}."
    return sentence


def _quote_note(trial: ReleaseTrial) -> str:
    return f": {trial.note.rstrip('.')}" if trial.note else ""


def describe_untried_releases(versions: Sequence[str] | None) -> str | None:
    if not versions:
        return None
    span = f"{len(versions)} releases between {versions[0]} and {versions[-1]}"
    return (
        "The release search stopped early, after consecutive releases could not run the case: "
        f"it did not try {format_list(versions, 'or') if len(versions) <= 3 else span}."
    )


def describe_builds(trials: Sequence[ReleaseTrial]) -> str | None:
    crashing_trials = {trial.version for trial in trials if trial.outcome == "crashed"}
    passing = [trial for trial in trials if trial.outcome == "passed" and trial.version in crashing_trials]
    if not passing:
        return None
    version = passing[-1].version
    builds = [trial.build or "plain" for trial in passing if trial.version == version]
    return f"On {version} the {format_list(builds)} {'build passes' if len(builds) == 1 else 'builds pass'}."


def describe_reduction(reduced_case: Reduced | None) -> str | None:
    if reduced_case is None or not reduced_case.smaller:
        return None
    sizes = (
        (reduced_case.layers, "layer"),
        (reduced_case.statements, "statement"),
        (reduced_case.input_elements, "input element"),
    )
    parts = [format_count(number, noun) for number, noun in sizes if number]
    return f"The case reduces to {format_list(parts)}." if parts else None


def _list_versions(trials: Sequence[ReleaseTrial]) -> list[str]:
    return list(dict.fromkeys(trial.version for trial in trials))
