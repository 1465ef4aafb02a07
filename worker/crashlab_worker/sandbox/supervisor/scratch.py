"""Manages the sandbox's writable directories."""

import os
import re
import stat
lazy import shutil

CASE_DIRECTORY = "/tmp/case"
HOME_DIRECTORY = "/tmp/home"
# The JVM's fatal error log, and the dump that a library writes when it runs out of memory.
CRASH_FILE_PATTERN = r"hs_err.*\.log|\w+-memory-crash-dump.*\.txt"
MAX_CRASH_FILES = 4
MAX_CRASH_FILE_BYTES = 512 * 1024
MAX_COMPILED_BYTES = 4 * 1024 * 1024


def create_directories() -> None:
    for directory in (CASE_DIRECTORY, HOME_DIRECTORY):
        os.makedirs(directory, exist_ok=True)


def find_mount_paths(directory: str = "/tmp") -> set[str]:
    """Return the mounts under `directory` and their ancestors. Call this before any job writes there."""
    paths = set()
    for entry in os.scandir(directory):
        paths.add(entry.path)
        if entry.is_dir(follow_symlinks=False) and not os.path.ismount(entry.path):
            paths |= find_mount_paths(entry.path)
    return paths


def wipe_directories(mount_paths: set[str]) -> None:
    """Delete the files that jobs wrote.

    CASE_DIRECTORY itself is preserved: it is a warm runner's working directory.
    """
    preserved_paths = {*mount_paths, CASE_DIRECTORY}
    for directory in ("/tmp", "/dev/shm", *preserved_paths):
        if os.path.isdir(directory) and (directory not in mount_paths or not os.path.ismount(directory)):
            for entry in [entry for entry in os.scandir(directory) if entry.path not in preserved_paths]:
                (_remove_directory if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    create_directories()


def _remove_directory(path: str) -> None:
    if os.listdir(path):
        shutil.rmtree(path)
    else:
        os.rmdir(path)


def get_disk_usage(directory: str) -> tuple[int, int]:
    """Return the used bytes and inodes of the file system at `directory`."""
    usage = os.statvfs(directory)
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize, usage.f_files - usage.f_ffree


def prepare_case_path(name: str) -> str:
    path = f"{CASE_DIRECTORY}/{name}"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return path


def _read_regular_file(path: str, max_bytes: int) -> bytes | None:
    """Return up to `max_bytes` of the file, or None for a symlink, pipe or device."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(max_bytes) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else None
    except OSError:
        return None


def read_crash_files(input_names: set[str]) -> dict[str, str]:
    """Return the crash files that the job wrote.

    Those in `input_names` describe the reporter's crash, so are skipped.
    """
    try:
        names = sorted(set(os.listdir(CASE_DIRECTORY)) - input_names)
    except OSError:
        return {}
    crash_file_names = [name for name in names if re.fullmatch(CRASH_FILE_PATTERN, name, re.DOTALL)]
    contents = {
        name: _read_regular_file(f"{CASE_DIRECTORY}/{name}", MAX_CRASH_FILE_BYTES)
        for name in crash_file_names[:MAX_CRASH_FILES]
    }
    return {name: data.decode(errors="replace") for name, data in contents.items() if data}


def read_compiler_outputs(input_names: set[str]) -> dict[str, bytes] | None:
    """Return the files added to the case directory, or None if they exceed MAX_COMPILED_BYTES."""
    outputs, remaining_bytes = {}, MAX_COMPILED_BYTES
    for directory, _, names in os.walk(CASE_DIRECTORY):
        for name in {os.path.relpath(f"{directory}/{name}", CASE_DIRECTORY) for name in names} - input_names:
            data = _read_regular_file(f"{CASE_DIRECTORY}/{name}", remaining_bytes + 1)
            if data is None or len(data) > remaining_bytes:
                return None
            outputs[name], remaining_bytes = data, remaining_bytes - len(data)
    return outputs
