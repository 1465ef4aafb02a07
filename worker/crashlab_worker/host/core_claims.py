"""Publishes the cores of running trials to the other crashlab processes that use the same cache."""

import fcntl
import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Enough for 8,192 cores. Every write has this size, so that it replaces the whole record.
_RECORD_BYTES = 2064


@dataclass(frozen=True)
class CoreClaim:
    cores: frozenset[int]
    # Whether the case specifies the number of cores. Otherwise it changes with the number of trials.
    is_fixed: bool


class ClaimFile:
    """A file that holds one claim. Its lock shows that the owner is alive.

    Write errors are ignored: the trial can run without its claim, for example on a full disk.
    """

    def __init__(self, directory: Path) -> None:
        self.path = directory / secrets.token_hex(8)
        self._descriptor: int | None = None

    def write_claim(self, claim: CoreClaim) -> None:
        record = f"{claim.is_fixed:d} {sum(1 << core for core in claim.cores):x}"
        with suppress(OSError):
            if self._descriptor is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o644)
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            os.pwrite(self._descriptor, record.ljust(_RECORD_BYTES).encode(), 0)

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                self.path.unlink()
            os.close(self._descriptor)


def read_claims(directory: Path, excluded_paths: Collection[Path]) -> Iterator[CoreClaim]:
    """Yield the claims in `directory`, and delete those of processes that were killed."""
    for path in directory.glob("*"):
        if path in excluded_paths:
            continue
        with suppress(OSError, ValueError), path.open() as file:
            # A new file is empty until its owner has locked it, so it fails to parse and is not deleted.
            is_fixed, mask = (int(field, 16) for field in file.read().split())
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                cores = frozenset(core for core in range(mask.bit_length()) if mask >> core & 1)
                yield CoreClaim(cores, bool(is_fixed))
            else:
                path.unlink()
