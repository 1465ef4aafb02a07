"""Decides whether a pass is valid when ONNX Runtime fell back to another execution provider."""

import re

from crashlab_worker.runtimes.runner_events import ProviderFallback


def describe_fallback(fallback: ProviderFallback) -> str:
    return f"ONNX Runtime fell back from {fallback.requested}, which the script requested, to {fallback.used}"


def invalidates_pass(fallback: ProviderFallback, report_text: str, script_text: str) -> bool:
    """Return whether the provider used is unlisted, or the report names the requested one outside the script."""
    if not fallback.is_listed:
        return True
    name = fallback.requested.removesuffix("ExecutionProvider")
    # Every issue template mentions CUDA, and a report from a GPU sets the case's device.
    if name == "CUDA":
        return False
    script_lines = {line.strip() for line in script_text.splitlines()}
    pattern = re.compile(rf"\b{re.escape(name)}(?:ExecutionProvider|EP)?\b", re.IGNORECASE)
    return any(
        pattern.search(line) and "available provider" not in line.lower()
        for line in report_text.splitlines()
        if line.strip() not in script_lines
    )
