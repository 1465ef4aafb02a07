"""The outline of a Python or Java script: its statements, and the framework work that each one performs."""

from enum import IntEnum
from typing import Literal, NamedTuple

# `exit` ends the process or the test. `guard` is a `return` without a value or with a constant. `jump` is any
# other statement after which control does not continue. `expectation` is a `with` that requires an exception.
# `deferred` is a lambda or a comprehension: it is reached once created, and completed once its body has started.
StatementKind = Literal[
    "simple", "jump", "guard", "exit", "compound", "try", "handler", "finally", "suppression", "expectation",
    "function", "class", "deferred",
]  # fmt: skip
# What a block requires in order to run: an element of the input data, or a capability of the machine.
Precondition = Literal["input", "capability"]


class Work(IntEnum):
    NONE = 0
    # Creates, loads, moves or reads a tensor or a model.
    SETUP = 1
    COMPUTATION = 2


class Statement(NamedTuple):
    """Statements are numbered in source order, so the descendants of one are `number + 1` to `end_number - 1`.

    Those of kind `deferred` follow all others. Their `end_line` is 0, so a traceback's line resolves to their parent.
    """

    number: int
    end_number: int
    parent: int | None
    # Identifies the block. Statements that run in sequence have the same value.
    block: int
    kind: StatementKind
    line: int
    end_line: int
    column: int
    # The work that the statement executes directly, or in functions that have no probes.
    own_work: Work
    # `own_work`, or the work that its body and the functions that it references can execute, whichever is greater.
    possible_work: Work
    uses_framework: bool
    # Whether the runner records the statement's execution.
    has_probe: bool
    # A function's or a class's name, or the exception types of a handler.
    name: str
    assigned_names: tuple[str, ...]
    used_names: tuple[str, ...]
    is_test: bool = False
    # `own_work` without that of its `deferred` children.
    immediate_work: Work = Work.NONE
    precondition: Precondition | None = None
    # Whether the statement contains a lambda whose body is an expression.
    has_lambda: bool = False
    # Whether the statement wraps a computation in a function, as `jit` does, and no other statement uses that
    # function.
    is_unused_wrapper: bool = False

    @property
    def is_definition(self) -> bool:
        return self.kind in ("function", "class")


class Outline(NamedTuple):
    """The outline of one script. It is immutable, since outlines are cached."""

    statements: tuple[Statement, ...]
    # The line and the column at which each call or operator on a framework value ends.
    operation_ends: tuple[tuple[int, int], ...]
    # Whether the script passes framework code to another interpreter, or to `exec`.
    launches_code: bool
    # For a Java script, the prefixes of the packages that the analysis treated as the framework.
    java_packages: tuple[str, ...] = ()

    def get_descendants(self, statement: Statement) -> tuple[Statement, ...]:
        return self.statements[statement.number + 1 : statement.end_number]

    def get_ancestors(self, statement: Statement) -> list[Statement]:
        """Return the ancestors of `statement`, innermost first."""
        ancestors = []
        while statement.parent is not None:
            statement = self.statements[statement.parent]
            ancestors.append(statement)
        return ancestors

    def get_function(self, statement: Statement) -> Statement | None:
        return next(
            (ancestor for ancestor in self.get_ancestors(statement) if ancestor.kind == "function"), None
        )
