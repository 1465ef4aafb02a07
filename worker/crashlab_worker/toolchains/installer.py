"""Installs toolchains into the shared cache on behalf of one run."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from crashlab.domain.gpus import GpuSpec
from crashlab.primitives.errors import CouldNotRunError
from crashlab.primitives.files import decode_utf8
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import format_size
from crashlab.settings.schema import Settings
from crashlab_worker.sandbox.protocol import Command, Execution, SandboxSpec
from crashlab_worker.toolchains.eviction import (
    READY_MARKER,
    enforce_cache_size,
    get_directory_size,
    get_lock_path,
    open_downloads_lock,
    remove_downloads,
)
from crashlab_worker.toolchains.large_files import share_identical_files

SandboxRunner = Callable[[SandboxSpec, Command, float, Progress], Execution]

_PROGRESS_INTERVAL_SECONDS = 3
_QUERY_TIMEOUT_SECONDS = 60


class _ActiveInstall(NamedTuple):
    name: str
    directory: Path
    deadline: float


class Installer:
    """Installs toolchains on demand, and pins each against eviction until it is closed."""

    def __init__(
        self,
        settings: Settings,
        progress: Progress,
        run_sandboxed: SandboxRunner,
        gpus: Sequence[GpuSpec] = (),
    ) -> None:
        """Create an installer for one run. A CUDA build must support each of `gpus`, which a trial may be
        assigned.
        """
        self.gpus = gpus
        self.settings = settings
        self.progress = progress
        self._run_sandboxed = run_sandboxed
        self._locks = ExitStack()
        self.pinned_toolchains: set[Path] = set()
        # A build may install other toolchains, so installs nest.
        self._install_stack: list[_ActiveInstall] = []
        self._query_results: dict[tuple[str, ...], Execution] = {}
        self._finished_install_seconds = 0.0
        self._install_start_time: float | None = None

    @property
    def install_seconds(self) -> float:
        """The time spent so far on installs, package managers and waiting for the installs of other runs."""
        start_time = self._install_start_time
        return self._finished_install_seconds + (0.0 if start_time is None else time.monotonic() - start_time)

    def close(self) -> None:
        self._locks.close()

    def get_download_directory(self, tool: str) -> Path:
        """Return the cache directory of the package manager `tool`. It is never mounted in a sandbox."""
        directory = self.settings.cache / "downloads" / tool
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def has_toolchain(self, name: str) -> bool:
        """Return whether a toolchain called `name` is installed, with any identity."""
        pattern = f"{_slugify_name(name)}-{'[0-9a-f]' * 12}/{READY_MARKER}"
        return any((self.settings.cache / "toolchains").glob(pattern))

    def find_toolchain(self, name: str, identity: Any) -> Path | None:
        """Return the directory that `ensure_toolchain` would return, if it is installed. It is not pinned."""
        directory = self._get_toolchain_directory(name, identity)
        return directory if (directory / READY_MARKER).exists() else None

    def ensure_toolchain(self, name: str, identity: Any, build: Callable[[Path], None]) -> Path:
        """Return the toolchain directory for `identity`, a JSON-serializable key.

        On first use, `build` fills it. Runtimes embed their own path, so the directory is built in place,
        and is valid only once it is marked ready.
        """
        directory = self._get_toolchain_directory(name, identity)
        if directory not in self.pinned_toolchains:
            try:
                with self._measure_install():
                    self._pin_and_install(name, directory, build)
            except OSError as error:
                raise CouldNotRunError(
                    f"{name} could not be installed in the cache: {error.strerror}."
                ) from error
            self.pinned_toolchains.add(directory)
        return directory

    def run_on_host(
        self,
        argv: Sequence[str | Path],
        env: Mapping[str, str] | None = None,
        stdin: str = "",
        inherit_pattern: str = "(?!CRASHLAB_).*",
    ) -> str:
        """Run a package manager on the host, with the environment variables that match `inherit_pattern`.

        Returns its output. On failure, raises `CouldNotRunError` with the output as its log.
        """
        name, directory, deadline = self._get_current_install()
        inherited_variables = {
            key: value for key, value in os.environ.items() if re.fullmatch(inherit_pattern, key)
        }
        with self._measure_install(), self._lock_downloads(name), tempfile.TemporaryFile() as log:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                env={**inherited_variables, **(env or {})},
                cwd=directory,
            )
            try:
                assert process.stdin
                with suppress(BrokenPipeError), process.stdin:
                    process.stdin.write(stdin.encode())
                self._wait_for_process(process, name, directory, deadline)
            finally:
                process.kill()
                process.wait()
            log.seek(0)
            output = decode_utf8(log.read())
        if process.returncode:
            raise CouldNotRunError(f"{name} could not be installed: {_format_output_tail(output)}", output)
        return output

    def run_in_sandbox(self, command: Command, mounts: Sequence[Path], wine: bool = False) -> Execution:
        """Run an install's last step in a sandbox, with the toolchain directory writable.

        Nothing in `mounts` may be chosen by a submitter. The caller must check the exit status.
        """
        _, directory, deadline = self._get_current_install()
        # The sandbox may run as another user.
        _make_readable(directory, stat.S_IWGRP | stat.S_IWOTH)
        spec = SandboxSpec(
            mounts=tuple(path for path in mounts if path != directory), writable=directory, wine=wine
        )
        return self._run_sandboxed(spec, command, deadline - time.monotonic(), self.progress)

    def query_wine_sandbox(self, command: Command) -> Execution:
        """Run `command` in a Wine sandbox with no mounts. The result is cached for this installer's lifetime."""
        if command.argv not in self._query_results:
            spec = SandboxSpec(wine=True)
            self._query_results[command.argv] = self._run_sandboxed(
                spec, command, _QUERY_TIMEOUT_SECONDS, self.progress
            )
        return self._query_results[command.argv]

    def _get_toolchain_directory(self, name: str, identity: Any) -> Path:
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode()).hexdigest()
        return self.settings.cache / "toolchains" / f"{_slugify_name(name)}-{digest[:12]}"

    @contextmanager
    def _measure_install(self) -> Iterator[None]:
        if self._install_start_time is not None:
            yield
            return
        self._install_start_time = time.monotonic()
        try:
            yield
        finally:
            self._finished_install_seconds, self._install_start_time = self.install_seconds, None

    def _get_current_install(self) -> _ActiveInstall:
        """Return the innermost install, or a placeholder for a query that is part of none."""
        if self._install_stack:
            return self._install_stack[-1]
        return _ActiveInstall(
            "The toolchain",
            self.get_download_directory("queries"),
            time.monotonic() + self.settings.install_timeout,
        )

    def _pin_and_install(self, name: str, directory: Path, build: Callable[[Path], None]) -> None:
        directory.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        use_lock = self._locks.enter_context(get_lock_path(directory, "use").open("a"))
        self._acquire_lock(use_lock, fcntl.LOCK_SH, name)
        if not (directory / READY_MARKER).exists():
            with get_lock_path(directory, "install").open("a") as install_lock:
                self._acquire_lock(install_lock, fcntl.LOCK_EX, name)
                if not (directory / READY_MARKER).exists():
                    self._build_toolchain(name, directory, build)
        (directory / READY_MARKER).touch()

    @contextmanager
    def _lock_downloads(self, name: str) -> Iterator[None]:
        with open_downloads_lock(self.settings.cache) as use_lock:
            self._acquire_lock(use_lock, fcntl.LOCK_SH, name)
            yield

    def _acquire_lock(self, file: IO[str], mode: int, name: str) -> None:
        is_announced = False
        while True:
            with suppress(BlockingIOError):
                return fcntl.flock(file, mode | fcntl.LOCK_NB)
            if not is_announced:
                self.progress.report(f"Waiting for another install of {name}")
                is_announced = True
            self.progress.cancellation.wait(0.1)
            self.progress.raise_if_cancelled()

    def _build_toolchain(self, name: str, directory: Path, build: Callable[[Path], None]) -> None:
        self.progress.report(f"Installing {name}")
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        self._install_stack.append(
            _ActiveInstall(name, directory, time.monotonic() + self.settings.install_timeout)
        )
        try:
            with self._lock_downloads(name):
                build(directory)
            _make_readable(directory)
            share_identical_files(
                directory, (path.parent for path in directory.parent.glob(f"*/{READY_MARKER}"))
            )
            staged_marker = directory / f"{READY_MARKER}.new"
            staged_marker.write_text(str(get_directory_size(directory)))
            staged_marker.rename(directory / READY_MARKER)
        except BaseException:
            is_too_large = get_directory_size(directory) > self.settings.install_size
            shutil.rmtree(directory, ignore_errors=True)
            # These downloads belong to no toolchain, so eviction would never free them.
            if is_too_large:
                remove_downloads(self.settings.cache)
            raise
        finally:
            self._install_stack.pop()
        enforce_cache_size(self.settings.cache, self.settings.cache_size)

    def _wait_for_process(
        self, process: subprocess.Popen[bytes], name: str, directory: Path, deadline: float
    ) -> None:
        started_at = reported_at = time.monotonic()
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
            self.progress.raise_if_cancelled()
            now = time.monotonic()
            has_exited = process.returncode is not None
            if not has_exited and now > deadline:
                timeout = self.settings.install_timeout
                raise CouldNotRunError(f"Installing {name} took longer than install_timeout={timeout:g} s.")
            if has_exited or now - reported_at > _PROGRESS_INTERVAL_SECONDS:
                if self._install_stack and get_directory_size(directory) > self.settings.install_size:
                    limit = format_size(self.settings.install_size)
                    raise CouldNotRunError(f"{name} is larger than the install_size of {limit}.")
                if has_exited:
                    return
                self.progress.report(f"Installing {name} ({now - started_at:.0f} s)")
                reported_at = now


def _slugify_name(name: str) -> str:
    return "".join(
        character if character.isascii() and character.isalnum() else "-" for character in name.lower()
    )[:40]


def _make_readable(directory: Path, directory_write_bits: int = 0) -> None:
    """Make the tree world-readable regardless of the umask, and add `directory_write_bits` to its directories."""
    for parent, _, names in os.walk(directory):
        # A concurrent package manager may remove its temporary files.
        with suppress(FileNotFoundError):
            Path(parent).chmod(0o755 | directory_write_bits)
        for path in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError):
                mode = path.lstat().st_mode
                required_bits = 0o555 if mode & stat.S_IXUSR else 0o444
                if stat.S_ISREG(mode) and mode & required_bits != required_bits:
                    path.chmod(mode | required_bits)


def _format_output_tail(output: str) -> str:
    return (
        " ".join(" ".join(output.strip().splitlines()[-4:]).split())[-400:]
        or "the command produced no output."
    )
