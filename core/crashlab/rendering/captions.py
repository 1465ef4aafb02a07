"""Sentences that explain a result's fields, for the site, the command line and tracker comments."""

from crashlab.domain.findings import MemoryAccessError
from crashlab.domain.source_link import SourceLink

STOPPED_CAPTION = "The run was cancelled after it reached this verdict, so its findings are partial."
STATUS_MATCH_CAPTION = (
    "The match is based only on the reported status or op: no frame or message confirms it."
)


def format_memory_error_type(error: MemoryAccessError) -> str:
    """Return the error's type and access, such as `heap buffer overflow (write)`."""
    return error.type.replace("_", " ") + (f" ({error.access})" if error.access else "")


def get_source_caption(source: SourceLink) -> str:
    return "The failed check" if source.line else "The faulting function's source"


def format_source_location(source: SourceLink) -> str:
    return f"{source.path}:{source.line}" if source.line else source.path
