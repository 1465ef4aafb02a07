"""Collects the `MemoryCheckRules` that the frameworks' adapters declare."""

from functools import cache

from crashlab.frameworks.registry import list_framework_names
from crashlab_worker.frameworks.memory_check_rules import MemoryCheckRules
from crashlab_worker.frameworks.registry import list_adapters


@cache
def merge_framework_rules() -> MemoryCheckRules:
    """Return the concatenated rules of every adapter."""
    all_rules = [
        adapter.memory_check_rules for name in list_framework_names() for adapter in list_adapters(name)
    ]
    return MemoryCheckRules(*(sum(field_values, ()) for field_values in zip(*all_rules, strict=True)))
