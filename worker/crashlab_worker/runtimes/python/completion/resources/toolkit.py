"""`ResourceToolkit`: the files that a framework reads and what it downloads."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from crashlab_worker.runtimes.python.completion.stubs.mismatches import MismatchPattern
lazy from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext


class FileStub(NamedTuple):
    # The source of the arguments that follow the path in `create_stub_file`: the writer and its content.
    arguments: str
    description: str
    # Whether the file must be created at the reading call, because its writer runs framework code or uses script
    # variables.
    is_deferred: bool = False
    # For a directory: the glob pattern of its files.
    pattern: str | None = None


class Replacement(NamedTuple):
    """The expression that replaces a call that downloads or loads a resource."""

    source: str
    description: str
    evidence: str = "the sandbox has no network"


# Receives the reading call, if one is known, and the path, if it is constant. None creates no file.
type FileFormat = Callable[[ResourceContext, ast.Call | None, str], FileStub | None]
type DownloadRule = Callable[[ResourceContext, ast.Call], Replacement | None]


class Reader(NamedTuple):
    # Matches the callee's whole qualified name, such as `numpy.load`.
    pattern: str
    # None selects the format by the path's suffix.
    file_format: FileFormat | None
    # Whether the first argument is an open file or its content, and never a path.
    requires_handle: bool = False


@dataclass(frozen=True, kw_only=True)
class ResourceToolkit:
    # Python files whose definitions are copied into the scripts that refer to them.
    libraries: tuple[Path, ...]
    readers: Sequence[Reader] = ()
    # Pairs of a pattern for a file suffix, without its dot, and the file format.
    suffix_formats: Sequence[tuple[str, FileFormat]] = ()
    # Pairs of a pattern for the callee's qualified name and a rule. The first rule that returns a replacement
    # applies.
    download_rules: Sequence[tuple[str, DownloadRule]] = ()
    # Matches the errors that depend on a file's content. Such an error from a stub file never counts as a
    # reproduction.
    content_error_pattern: str = "(?!)"
    # The errors of a stub model whose signature does not suit the script's input.
    mismatch_patterns: Sequence[MismatchPattern] = ()


def merge_toolkits(toolkits: Sequence[ResourceToolkit]) -> ResourceToolkit:
    """Return a toolkit with the entries of all `toolkits`. Earlier ones take precedence."""
    return ResourceToolkit(
        libraries=tuple(path for toolkit in toolkits for path in toolkit.libraries),
        readers=[reader for toolkit in toolkits for reader in toolkit.readers],
        suffix_formats=[entry for toolkit in toolkits for entry in toolkit.suffix_formats],
        download_rules=[entry for toolkit in toolkits for entry in toolkit.download_rules],
        content_error_pattern="|".join(toolkit.content_error_pattern for toolkit in toolkits),
        mismatch_patterns=[pattern for toolkit in toolkits for pattern in toolkit.mismatch_patterns],
    )
