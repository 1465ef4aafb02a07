"""The exceptions that end a request without a verdict from a trial."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One validation error. `field` is a path such as `inputs[0].shape`, or empty for the whole document."""

    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class InvalidInputError(Exception):
    """The request is invalid on any host. Maps to exit status 2 and HTTP 422."""

    def __init__(self, field: str, message: str, *other_problems: Problem) -> None:
        self.problems = (Problem(field, message), *other_problems)
        super().__init__("\n".join(map(str, self.problems)))


class CouldNotRunError(Exception):
    """The case cannot run on this host. The message states the cause and the remedy; `log` has the details."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class InvalidScriptError(CouldNotRunError):
    """The case's script cannot be parsed or compiled, or has no entry point. An edit to it may remove the error."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(f"script: {message}", log)


class RunCancelledError(Exception):
    """The run's cancellation token was cancelled."""
