"""Defines the crash data that every export needs."""

from dataclasses import dataclass

from crashlab.domain.findings import Rate
from crashlab.domain.signature import Signature
from crashlab_worker.toolchains.installer import Installer
from crashlab_worker.trials.trial import Trial


@dataclass(frozen=True)
class ExportContext:
    # The trial in which the original case crashed. Exports pin its release and limits.
    crash_trial: Trial
    reported: Signature | None
    # The measured crash rate, if the `rate` step ran.
    rate: Rate | None
    installer: Installer
    # Whether the exported case may crash only under the memory checker.
    needs_memory_check: bool = False
