"""Attachments that need special handling between a tracker and a worker."""

from crashlab.primitives.files import Files

# Lists the links that were not fetched, one sentence per line. The lines are added to `Result.missing`.
DOWNLOAD_FAILURES_FILE = ".unfetched"

_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst")


def list_archives(files: Files) -> list[str]:
    """Return the names of the archives in `files`. Archives are extracted only inside a sandbox."""
    return [name for name in files if name.lower().endswith(_ARCHIVE_SUFFIXES)]
