"""Attributes an exception to the framework or to the script."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from crashlab_worker.runtimes.outlines.outline import Outline, Statement
from crashlab_worker.runtimes.python.packages import is_framework_package, may_call_framework
from crashlab_worker.trials.verification.script_errors import ScriptError
from crashlab_worker.trials.verification.tracebacks import TracebackFrame, TracebackSection

_MAX_SCRIPT_LINES = 20

# Built-in exception types that a framework's native functions raise. The interpreter and NumPy also raise
# `_SHARED_TYPES`.
_NATIVE_TYPES = ("RuntimeError", "NotImplementedError", "SystemError")
_SHARED_TYPES = ("IndexError", "ValueError", "TypeError", "OverflowError")
_INTERPRETER_MESSAGES = re.compile(
    r"(?:list|tuple|string|array|range object|assignment|pop) index out of range"
    r"|from empty|invalid literal|division by zero"
    r"|could not convert string|values to unpack|object is not (?:subscriptable|callable|iterable)|has no len"
    r"|unsupported operand|not supported between|can only concatenate|indices must be|is not in list"
    r"|changed size during|generator raised|can't start new thread|event loop|math domain|format (?:code|string)"
    r"|^TypeError: [\w.<>]+\(\) (?:missing \d+ required positional|takes \d+ positional"
    r"|got an unexpected keyword)"
)
_NUMPY_MESSAGES = re.compile(
    r"cannot reshape array|could not (?:be )?broadcast|out of bounds for axis|too many indices for array"
    r"|negative dimensions are not allowed|setting an array element|all the input array|\bufunc\b|\bgufunc\b"
    r"|not aligned|truth value of an array|zero-size array|data type .* not understood"
)


def is_generic_message(summary: str) -> bool:
    """Return whether the message in `summary` is too common to identify the statement that raised it."""
    message = summary.partition(":")[2]
    return len(message.split()) < 2 or bool(_INTERPRETER_MESSAGES.search(summary))


@dataclass(frozen=True)
class ErrorAttribution:
    """Maps tracebacks to the statements of one script, and decides which errors the framework raised."""

    outline: Outline
    script_name: str
    # The Python module of the framework. Empty for a Java script.
    module: str

    def is_script_frame(self, frame: TracebackFrame) -> bool:
        path = frame.path.replace("\\", "/")
        if not self.module:
            return path == f"{PurePosixPath(self.script_name).stem}.java" and not frame.function.startswith(
                self.outline.java_packages
            )
        return path == self.script_name or path.endswith(f"/case/{self.script_name}")

    def get_script_lines(self, error: ScriptError) -> list[int]:
        """Return the script's line numbers in the traceback of `error`, innermost first."""
        return list(dict.fromkeys(frame.line for frame in self._get_script_frames(error)))[:_MAX_SCRIPT_LINES]

    def get_lambda_lines(self, error: ScriptError) -> list[int]:
        frames = self._get_script_frames(error)[:_MAX_SCRIPT_LINES]
        return [frame.line for frame in frames if re.search(r"<lambda>|\blambda\$", frame.function)]

    def _get_script_frames(self, error: ScriptError) -> list[TracebackFrame]:
        return [
            frame for section in error.sections for frame in section.frames if self.is_script_frame(frame)
        ]

    def find_statements(self, line: int) -> list[Statement]:
        """Return the innermost statements that cover `line`."""
        covering_statements = [
            statement for statement in self.outline.statements if statement.line <= line <= statement.end_line
        ]
        parents = {statement.parent for statement in covering_statements}
        return [statement for statement in covering_statements if statement.number not in parents]

    def is_framework_error(self, error: ScriptError) -> bool:
        """Return whether the framework raised the root cause of `error`, however it was wrapped."""
        expression_end = error.expression_end if len(error.sections) == 1 else None
        classifications = (self._classify_section(section, expression_end) for section in error.sections)
        return next(
            (classification for classification in classifications if classification is not None), False
        )

    def _classify_section(
        self, section: TracebackSection, expression_end: tuple[int, int] | None
    ) -> bool | None:
        """Return whether the framework raised `section`, or None if all its frames are in other libraries."""
        if section.is_java:
            return self._classify_java_section(section)
        if is_framework_package(section.type_name.partition(".")[0], self.module):
            return True
        for frame in section.frames:
            package = _get_package(frame)
            if package and is_framework_package(package, self.module):
                return not self._is_unknown_attribute_error(section, frame)
            is_case_frame = (
                self.is_script_frame(frame)
                or "/case/" in frame.path.replace("\\", "/")
                or frame.path == "<string>"
            )
            is_caller = is_case_frame or (package and may_call_framework(package, self.module))
            if is_caller and frame is section.frames[0] and self._is_native_error(section, expression_end):
                return True
            if is_case_frame:
                return False
        return None

    def _classify_java_section(self, section: TracebackSection) -> bool | None:
        for frame in section.frames:
            if frame.function.startswith(self.outline.java_packages) or self.is_script_frame(frame):
                return not self.is_script_frame(frame)
        return None

    def _is_unknown_attribute_error(self, section: TracebackSection, frame: TracebackFrame) -> bool:
        """Return whether a framework module's `__getattr__` rejected a name that the script used."""
        return (
            frame.function == "__getattr__"
            and section.type_name == "AttributeError"
            and any(map(self.is_script_frame, section.frames[1:2]))
        )

    def _is_native_error(self, section: TracebackSection, expression_end: tuple[int, int] | None) -> bool:
        """Return whether the innermost frame, which is outside the framework, called a native function of it."""
        frame, summary = section.frames[0], section.summary
        if frame.is_raise or _INTERPRETER_MESSAGES.search(summary) or _NUMPY_MESSAGES.search(summary):
            return False
        if section.type_name in _NATIVE_TYPES:
            return True
        if section.type_name not in _SHARED_TYPES:
            return False
        if not self.is_script_frame(frame):
            return not _get_package(frame)
        if expression_end:
            return expression_end in self.outline.operation_ends
        return any(statement.uses_framework for statement in self.find_statements(frame.line))


def _get_package(frame: TracebackFrame) -> str:
    """Return the installed package that contains `frame`, or an empty string."""
    _, separator, package_path = frame.path.replace("\\", "/").rpartition("-packages/")
    return package_path.partition("/")[0].removesuffix(".py") if separator else ""
