"""The output and exit status from which a crash is classified."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ExitStatus:
    """A process's terminating signal, or its exit code (all 32 bits on Windows)."""

    signal: str | None = None
    code: int | None = None

    @property
    def succeeded(self) -> bool:
        return self.code == 0

    def __str__(self) -> str:
        if self.signal:
            return self.signal
        unsigned_code = (self.code or 0) & 0xFFFFFFFF
        return f"0x{unsigned_code:08X}" if 0x40000000 <= unsigned_code < 0xFFFF0000 else f"exit {self.code}"


@dataclass(frozen=True)
class Evidence:
    """The evidence of a trial or a report. A report has no `status`; in a trial, `status` overrides `output`."""

    output: str
    status: ExitStatus | None = None
    crash_files: Mapping[str, str] = field(default_factory=dict)
    oom_killed: bool = False
    # The layer or op that the runner had entered last, for failures whose message does not name one.
    location: str | None = None
    # A digest of the model, op or script. It distinguishes crashes that have only an exit status.
    subject_digest: str = ""
    on_gpu: bool = False
