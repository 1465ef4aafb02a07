"""The properties in which the language runtimes differ."""

from dataclasses import dataclass

from crashlab.runtimes.spec import JVM, PYTHON

# The maximum number of loops in one script that are instrumented for leak detection.
MAX_TRACKED_LOOP_COUNT = 20


@dataclass(frozen=True)
class Runtime:
    """The properties of a language runtime that framework-independent code uses."""

    script_suffix: str
    # Whether the runtime's runner can print the native stack at a fatal signal, without a debugger.
    prints_native_stack: bool
    # Whether the runtime uses SIGSEGV, SIGBUS and similar signals internally, so that a debugger cannot determine
    # which signal is fatal.
    handles_fault_signals: bool
    # Whether a second thread's fault can end the process while the first fault's script stack is printed.
    may_truncate_fault_stack: bool
    # Whether `limits.heap` applies to the runtime.
    has_heap_limit: bool


PYTHON_RUNTIME = Runtime(
    script_suffix=PYTHON.script_suffix,
    prints_native_stack=True,
    handles_fault_signals=False,
    may_truncate_fault_stack=True,
    has_heap_limit=False,
)
JVM_RUNTIME = Runtime(
    script_suffix=JVM.script_suffix,
    prints_native_stack=False,
    handles_fault_signals=True,
    may_truncate_fault_stack=False,
    has_heap_limit=True,
)
