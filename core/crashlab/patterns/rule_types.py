"""The types of the rows in a table of crash messages."""

from enum import Enum, IntEnum
from typing import NamedTuple

from crashlab.domain.signature import Kind


class Rank(IntEnum):
    """The specificity of a message. The highest rank decides the kind; a tie goes to the earliest match."""

    HINT = 1
    PROSE = 2
    EXCEPTION = 3
    KILLED = 4
    OP_ERROR = 5
    ABORT = 6
    FAIL_FAST = 7
    FAULT = 8
    CAUSE = 9
    ROOT_CAUSE = 10


class MessageSource(Enum):
    """The source that prints a message. In a trial, it determines where in the output the message is accepted."""

    EXCEPTION = "the text of an exception"
    FATAL_MESSAGE = "a library, immediately before it terminates the process"
    JVM = "the JVM's fatal error report"
    EXTERNAL = "a shell, debugger, kernel or person; ignored in a trial, which has an exit status"


class Rule(NamedTuple):
    """Maps the messages that match `pattern` to a crash `kind`.

    The message is the group `message` if the pattern has one, else the rest of the line. If the match starts
    before the words that identify the crash, a group `at` marks them.

    Here and in the other row types, `literals` is a `|`-separated list of lower-case substrings. `pattern` is
    tried only on the lines that contain one of them, and ignores case.
    """

    name: str
    kind: Kind
    rank: Rank
    literals: str
    pattern: str
    source: MessageSource = MessageSource.EXCEPTION
    # Replaces `kind` if a GPU was in use: some allocators print the same message for host and GPU memory.
    gpu_kind: Kind | None = None
    # Replaces the matched text, for an error that has several wordings.
    message: str | None = None


class FieldPattern(NamedTuple):
    """A pattern whose last matched group captures one field of a signature, such as the op name."""

    literals: str
    pattern: str


class SizePattern(NamedTuple):
    """A pattern for an allocation size: a group `size`, a group `shape` or both, and optionally `type`."""

    literals: str
    pattern: str


class EnvironmentRule(NamedTuple):
    """Matches an error that the environment causes, which is not a crash. `summary` may contain `{error}`."""

    literals: str
    pattern: str
    summary: str


class Alias(NamedTuple):
    """A substring that is replaced by `canonical` before names are compared."""

    variant: str
    canonical: str


class MessageTable(NamedTuple):
    """The rules and patterns for the output of one framework, runtime or system library."""

    rules: tuple[Rule, ...] = ()
    # Substrings of lines that look like errors but that a healthy process prints.
    harmless_messages: tuple[str, ...] = ()
    op_patterns: tuple[FieldPattern, ...] = ()
    size_patterns: tuple[SizePattern, ...] = ()
    # Causes that are printed separately, before the exception that they lead to.
    cause_patterns: tuple[FieldPattern, ...] = ()
    # Boilerplate around a cause, which is stripped from the message.
    wrapper_patterns: tuple[FieldPattern, ...] = ()
    environment_errors: tuple[EnvironmentRule, ...] = ()
    # Errors with which the framework rejects a model or a shape.
    validation_errors: tuple[FieldPattern, ...] = ()
    # Patterns for the whole simple name of an exception type that a check of the input may raise.
    validation_types: tuple[str, ...] = ()
    # Patterns for the wording of such a check. These and the next two ignore case.
    validation_phrases: tuple[str, ...] = ()
    # Patterns for an error that reports a fault of the framework, even if it is worded as a check.
    internal_errors: tuple[str, ...] = ()
    # Patterns for a missing API, a changed signature or a conflict with the environment.
    compatibility_errors: tuple[str, ...] = ()
    # Substrings of the frames that read a saved model, whose errors may be due to another release's format.
    deserializer_frames: tuple[str, ...] = ()
    # Prefixes of the Java and Python frames that belong to the framework.
    package_prefixes: tuple[str, ...] = ()
    # Substrings of frames that nearly every call passes through, and that therefore identify no crash.
    generic_frames: tuple[str, ...] = ()
    # Substrings of frames that only dispatch a call. A stack that ends in one does not show the callee.
    dispatcher_frames: tuple[str, ...] = ()
    # Prefixes of the Java frames that every model runs in. Running out of memory there identifies no bug.
    generic_oom_frames: tuple[str, ...] = ()
    # Libraries with so many ops that the library name alone does not distinguish two crashes.
    large_modules: tuple[str, ...] = ()
    # Patterns for messages that unrelated bugs share. They match at the start, after the exception type.
    generic_messages: tuple[str, ...] = ()
    # Text that shows that a GPU was in use, which selects a rule's `gpu_kind`.
    gpu_usage_patterns: tuple[FieldPattern, ...] = ()
    # Module prefixes of the exception types whose names do not end in `Error` or `Exception`.
    exception_prefixes: tuple[str, ...] = ()
    # Prefixes of the line that starts another traceback inside an exception's message.
    nested_traceback_prefixes: tuple[str, ...] = ()
    # Patterns for the last line of a preamble that precedes the error in an exception's message.
    preamble_end_patterns: tuple[str, ...] = ()
    # Patterns for all the text that precedes the message of an exception that is quoted in another's message.
    nested_error_patterns: tuple[str, ...] = ()
    # Lower-case text that marks the error that follows on the same line as non-fatal.
    recovery_markers: tuple[str, ...] = ()
    # Patterns at which a title cuts off the message.
    title_end_patterns: tuple[str, ...] = ()
    # Patterns for a native frame whose first group is the name of an op.
    op_frame_patterns: tuple[str, ...] = ()
    # Patterns for a template argument that names an op, and that is therefore kept in a native frame.
    op_type_patterns: tuple[str, ...] = ()
    # Patterns for the part of a symbol that names the instruction set of a kernel.
    cpu_variant_patterns: tuple[str, ...] = ()
    # Substitutions that give a frame the same name in every release.
    frame_aliases: tuple[Alias, ...] = ()
    # Substitutions that give an op the same name in every API. They apply in lower case, without underscores.
    op_aliases: tuple[Alias, ...] = ()
