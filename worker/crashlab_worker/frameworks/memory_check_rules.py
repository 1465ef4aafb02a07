"""Defines the framework-specific symbol patterns and variables that the memory checkers use."""

from typing import NamedTuple


class MemoryCheckRules(NamedTuple):
    """One framework's rules. A script may load several frameworks, so a checker applies the rules of all of
    them.
    """

    # Pairs of a pattern whose first group is an op's name in a demangled symbol, and the format of that name.
    op_symbols: tuple[tuple[str, str], ...] = ()
    # Patterns whose first group is an op's name in compute-sanitizer's host backtrace.
    gpu_op_symbols: tuple[str, ...] = ()
    # Prefixes of the templates and thread pool functions that only dispatch to a kernel's code.
    wrapper_prefixes: tuple[str, ...] = ()
    # Patterns of the functions that allocate a buffer on behalf of a kernel or a factory function.
    allocator_symbols: tuple[str, ...] = ()
    # Substrings of the names of stripped libraries whose vector loads never reach a guard page in valid use.
    exact_read_modules: tuple[str, ...] = ()
    # The names and values of the environment variables that disable the GPU memory pool.
    gpu_pool_variables: tuple[tuple[str, str], ...] = ()
