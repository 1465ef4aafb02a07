"""Temporary directories that are eventually removed even if their process receives SIGKILL."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = "crashlab-scratch-"


@contextmanager
def create_scratch_directory() -> Iterator[Path]:
    """Yield a private directory that is locked while in use. First removes this user's unlocked ones."""
    for existing_directory in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _lock_directory(existing_directory):
            if existing_directory.lstat().st_uid == os.getuid():
                shutil.rmtree(existing_directory)
    temporary_directory = Path(tempfile.mkdtemp())
    with ExitStack() as stack:
        # Lock before renaming: another process would remove an unlocked directory that has the prefix.
        stack.enter_context(_lock_directory(temporary_directory))
        directory = temporary_directory.rename(
            temporary_directory.with_name(_PREFIX + temporary_directory.name)
        )
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        yield directory


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
