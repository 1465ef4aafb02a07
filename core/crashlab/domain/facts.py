"""`ReportFacts` and `CaseDraft`: the input of the completion engine. Neither is part of the public JSON."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from crashlab.domain.report import Inference
from crashlab.domain.submission import Submission

# prose: a sentence or a comment. output: printed by the program. error: in an error message.
# summary: a row of a model summary. code: a literal in the report's code.
FactSource = Literal["prose", "output", "error", "summary", "code"]
ShapeRole = Literal["input", "label", "output", "weight", "allocation"]
Scalar = bool | int | float | str
ArgumentValue = Scalar | tuple[Scalar, ...] | None


@dataclass(frozen=True)
class ShapeFact:
    # None is an unspecified dimension: `None`, `-1`, `?` or a symbol such as `N`.
    dimensions: tuple[int | None, ...]
    evidence: str
    source: FactSource = "prose"
    # A name that `parse_dtype` returns.
    dtype: str | None = None
    # The variable, file or layer that the shape describes, as written: `clips`, `self.weight`, `x.npy`.
    name: str | None = None
    role: ShapeRole | None = None
    # The bounds of the elements, both inclusive.
    value_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class ScalarFact:
    """A named value. `name` is as written for `num_workers=2`, and in snake case for prose: "kernel size 3" is
    `kernel_size`.
    """

    name: str
    value: ArgumentValue
    evidence: str
    source: FactSource = "prose"


@dataclass(frozen=True)
class DtypeFact:
    dtype: str
    evidence: str
    name: str | None = None


@dataclass(frozen=True)
class StackFrame:
    # The path as printed for Python, and the source file's name for Java. None for a native method.
    file: str | None
    line: int | None
    # For Java, the qualified class and the method: `org.example.Trainer$1.run`.
    function: str
    # The source line that the trace quotes, stripped.
    source: str | None = None
    # Whether the frame is in an installed library or the runtime, as opposed to the reporter's code.
    is_library: bool = False
    # The surrounding source lines that a notebook's trace quotes, up to the end of the current statement.
    context: str = field(default="", compare=False)


@dataclass(frozen=True)
class StackTrace:
    language: Literal["java", "python"]
    # Innermost first, in both languages.
    frames: tuple[StackFrame, ...]
    thread_name: str | None = None


@dataclass(frozen=True)
class OperationFact:
    """An op, function or layer that the prose, a stack or a model summary names."""

    # As written: `torch.nn.functional.conv2d`, `MaxPool2d`, `lstmLayer`.
    name: str
    evidence: str
    source: Literal["prose", "stack", "error", "summary"] = "prose"
    # The source text of each argument, if the report writes a call.
    arguments: tuple[str, ...] = ()
    keywords: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CountFact:
    value: int
    evidence: str


@dataclass(frozen=True)
class DateFact:
    value: datetime.date
    evidence: str


@dataclass(frozen=True)
class ReportFacts:
    """What a thread states about the data and the failure. Sequences are in the order of the text."""

    date: DateFact | None = None
    shapes: tuple[ShapeFact, ...] = ()
    scalars: tuple[ScalarFact, ...] = ()
    dtypes: tuple[DtypeFact, ...] = ()
    stacks: tuple[StackTrace, ...] = ()
    operations: tuple[OperationFact, ...] = ()
    # The processes of a data loader.
    worker_count: CountFact | None = None
    # The threads that run the failing code: a stated number, or a lower bound from a pool in the stack.
    thread_count: CountFact | None = None
    # The size of the allocation that failed, in bytes.
    allocation_bytes: CountFact | None = None
    # The normalized text of the report and its attachments.
    text: str = field(default="", repr=False)

    @property
    def frames(self) -> tuple[StackFrame, ...]:
        """The frames of all `stacks`, each stack innermost first."""
        return tuple(frame for stack in self.stacks for frame in stack.frames)

    def find_shape(self, name: str) -> ShapeFact | None:
        """Return the first shape that belongs to `name`, ignoring case, underscores and a `self.` prefix."""
        return next((shape for shape in self.shapes if _is_same_name(shape.name, name)), None)

    def find_scalar(self, name: str) -> ScalarFact | None:
        """Return the first scalar called `name`, so that `batchSize` finds "batch size 32"."""
        return next((scalar for scalar in self.scalars if _is_same_name(scalar.name, name)), None)

    def find_dtype(self, name: str) -> DtypeFact | None:
        return next((dtype for dtype in self.dtypes if _is_same_name(dtype.name, name)), None)


def _is_same_name(first: str | None, second: str) -> bool:
    return first is not None and _normalize_name(first) == _normalize_name(second)


def _normalize_name(name: str) -> str:
    return name.removeprefix("self.").removeprefix("this.").replace("_", "").replace("-", "").lower()


@dataclass(frozen=True)
class CaseDraft:
    """A script case from a report's code, with the gaps that prevent it from running. It may have none."""

    # Validated, with the fields that the user set taking precedence. `submission.script_text` parses.
    submission: Submission
    # Names that the code uses but never defines. Java methods end in `()`.
    unbound: tuple[str, ...] = ()
    # Paths that the code reads, as they are written in it, and that are not attached.
    missing_files: tuple[str, ...] = ()
    # Imported Python modules that are neither attached nor on PyPI.
    missing_modules: tuple[str, ...] = ()
    # Top-level functions and classes that nothing refers to, in the order of the code.
    uncalled_definitions: tuple[str, ...] = ()
    # What the report shows and the code lacks, as in `RequiredCall.action`: "runs the model", "calls fit()".
    missing_calls: tuple[str, ...] = ()
    # Whether the code needs command-line arguments that the report does not give in full.
    needs_arguments: bool = False
    # Whether part of the reporter's code is absent: `...`, a truncated statement, or all but a traceback's lines.
    is_fragment: bool = False
    # The edits that intake made, and the questions to ask if completion fails.
    inferred: tuple[Inference, ...] = ()
    missing: tuple[str, ...] = ()

    @property
    def code(self) -> str:
        return self.submission.script_text or ""
