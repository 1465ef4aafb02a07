"""Finds the files and directories that a script reads, and adds the calls that create the missing ones."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from crashlab.languages.edits import insert_text
from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext, get_node_key
from crashlab_worker.runtimes.python.completion.resources.formats import build_text_stub
from crashlab_worker.runtimes.python.completion.resources.paths import (
    evaluate_path,
    get_suffix,
    is_path_start,
    is_system_path,
    is_writable_path,
    relocate_path,
)
from crashlab_worker.runtimes.python.completion.resources.toolkit import FileFormat, FileStub, ResourceToolkit
from crashlab_worker.runtimes.python.completion.stubs.script_index import find_argument, get_callee_name

_PATH_KEYWORD = re.compile(r"f|fp|fname|root|uri|directory|\w*(?:path|file|filename|_dir)s?(?:_or_\w+)?")
_WRITER_NAME = re.compile(
    r"(?i)(?!.*(?:load|from_|latest|restore)|checkpoint$)\w*(?:save|export|write|dump|checkpoint)\w*"
    r"|to_(?:csv|json|pickle)|tofile"
)
_LISTING_CALLEE = r"os\.(?:listdir|scandir|walk)|glob\.i?glob|.*\.(?:list_files|gfile\.glob)"
_PATH_LISTING_METHOD = re.compile(r"r?glob|iterdir")
_IN_MEMORY_SOURCE = re.compile(r"BytesIO|StringIO|SerializeToString|[tT]emp(?:file|orary)|getvalue|__file__")
_REQUEST = re.compile(r"\brequests\.get\(|\burlopen\(")
_SUFFIX_LITERAL = re.compile(r"""\.(\w{2,9})['"]""")
_MISSING_EVIDENCE = "the code reads it and it is not attached"


@dataclass(frozen=True)
class FileRead:
    call: ast.Call
    path_node: ast.expr
    # None if it is not constant.
    path: str | None
    file_format: FileFormat | None

    @property
    def key(self) -> str:
        return get_node_key(self.path_node)


def is_writing_call(context: ResourceContext, call: ast.Call) -> bool:
    name = get_callee_name(call)
    if name in ("open", "File", "GFile"):
        return bool(re.match(r"[wax]", str(context.evaluate_argument(call, "mode", 1))))
    return bool(_WRITER_NAME.fullmatch(name))


def list_reads(context: ResourceContext, toolkit: ResourceToolkit) -> list[FileRead]:
    """Return a read for each path that the script passes to one of the toolkit's readers."""
    reads: dict[ast.expr, FileRead] = {}
    for call in context.index.calls:
        callee = context.qualify_callee(call)
        reader = next((reader for reader in toolkit.readers if re.fullmatch(reader.pattern, callee)), None)
        argument = _find_path_argument(call)
        if not (reader and argument) or is_writing_call(context, call):
            continue
        opening = _find_opening_call(context, argument)
        if opening is None and reader.requires_handle:
            continue
        node = (opening and _find_path_argument(opening)) or argument
        for element in node.elts if isinstance(node, ast.List) else [node]:
            # The call that parses an open file identifies its format more precisely than `open` does.
            if element not in reads or reader.file_format:
                reads[element] = FileRead(
                    call, element, evaluate_path(context.index, element), reader.file_format
                )
    return list(reads.values())


def _find_path_argument(call: ast.Call) -> ast.expr | None:
    keywords = (keyword.value for keyword in call.keywords if _PATH_KEYWORD.fullmatch(keyword.arg or ""))
    argument = call.args[0] if call.args else next(keywords, None)
    return None if isinstance(argument, ast.Starred) else argument


def _find_opening_call(context: ResourceContext, node: ast.expr) -> ast.Call | None:
    """Return the `open` call whose file, or whose file's content, `node` is."""
    index = context.index
    node = index.find_value(node) or node
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "read":
        node = index.find_value(node.func.value) or node.func.value
    if binding := index.get_binding(node):
        items = [
            index.parents[store] for store in index.stores.get(binding, ()) if store.lineno <= node.lineno
        ]
        node = items[-1].context_expr if items and isinstance(items[-1], ast.withitem) else node
    is_opening = isinstance(node, ast.Call) and re.fullmatch(
        r"(?:io\.)?open|.*GFile", context.qualify_callee(node)
    )
    return node if is_opening and isinstance(node, ast.Call) else None


def add_relocations(context: ResourceContext) -> None:
    """Make the paths of the reporter's machine relative, since the sandbox's root is read-only."""
    for node in context.index.nodes:
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            continue
        path = relocate_path(node.value)
        if path == node.value or not is_path_start(context.index, node):
            continue
        if not isinstance(context.index.parents[node], ast.JoinedStr):
            context.replace_node(node, repr(path))
        elif re.fullmatch(r"[\w./ -]+", path):
            context.replace_node(node, path)
        else:
            continue
        context.add_stub(Stub(node.value, path, "the sandbox does not have that directory", "edit"))


def add_output_directories(context: ResourceContext) -> None:
    directories = list(context.plan.directories)
    if not re.search(r"mkdir|makedirs|chdir", context.code):
        directories += [posixpath.dirname(path) for path in _list_written_paths(context) if get_suffix(path)]
    for directory in dict.fromkeys(map(posixpath.normpath, directories)):
        if directory not in (".", "/tmp") and is_writable_path(directory):
            context.changes.statements.append(f"create_output_directory({directory!r})")
            context.add_stub(Stub(directory, "an empty directory", "the code writes to it", "edit"))


def _list_written_paths(context: ResourceContext, last_line: int | None = None) -> Iterator[str]:
    """Yield the constant paths that the script writes. With `last_line`, later top-level writes do not count."""
    index = context.index
    for call in index.calls:
        is_later = last_line is not None and call.lineno > last_line and index.get_scope(call) is index.tree
        if is_writing_call(context, call) and not is_later and get_callee_name(call) != "write":
            arguments = (*call.args, *(keyword.value for keyword in call.keywords))
            yield from filter(None, (evaluate_path(index, argument) for argument in arguments))


class FileStubBuilder:
    def __init__(
        self, context: ResourceContext, toolkit: ResourceToolkit, has_downloaded_files: bool
    ) -> None:
        self._context, self._toolkit = context, toolkit
        self._has_downloaded_files = has_downloaded_files
        self._reads = list_reads(context, toolkit)
        self._created_paths: set[str] = set()

    def add_stubs(self) -> None:
        context = self._context
        listed_read = self._add_directories()
        for read in self._reads:
            if _REQUEST.search(ast.unparse(read.path_node)):
                self._add_requested_file(read)
            elif self._is_missing(read.path_node, read.path) and (
                read is not listed_read or read.key in context.plan.failed_calls
            ):
                self._add_file(read)
        for path in context.plan.paths:
            file_format = self._find_suffix_format(get_suffix(path))
            if file_format and (stub := file_format(context, None, path)):
                context.changes.statements.append(f"create_stub_file({path!r}, {stub.arguments})")
                context.add_stub(Stub(path, stub.description, _MISSING_EVIDENCE, "file"))

    def _find_suffix_format(self, suffix: str) -> FileFormat | None:
        formats = self._toolkit.suffix_formats
        return next((file_format for pattern, file_format in formats if re.fullmatch(pattern, suffix)), None)

    def _find_suffix(self, *sources: str) -> str | None:
        """Return the first suffix of a known format that ends a string in `sources`."""
        suffixes = (suffix.lower() for source in sources for suffix in _SUFFIX_LITERAL.findall(source))
        return next(filter(self._find_suffix_format, suffixes), None)

    def _is_missing(self, node: ast.expr, path: str | None) -> bool:
        context = self._context
        if get_node_key(node) in context.plan.failed_calls:
            return True
        if path is not None:
            name = posixpath.normpath(path)
            last_line = node.lineno if context.index.get_scope(node) is context.index.tree else None
            existing_paths = (*context.submission.files, *_list_written_paths(context, last_line))
            prefix = name.partition("*")[0]
            is_present = any(
                posixpath.normpath(other).startswith(prefix) for other in existing_paths if prefix
            )
            return not (is_present or is_system_path(path))
        if _IN_MEMORY_SOURCE.search(ast.unparse(context.index.resolve_object(node))):
            return False
        writes = (call for call in context.index.calls if call.lineno <= node.lineno)
        may_exist = any(is_writing_call(context, call) for call in writes) or re.search(
            r"convert|to_onnx", context.code
        )
        return self._has_downloaded_files or not may_exist

    def _add_file(self, read: FileRead) -> None:
        context, path = self._context, read.path or ""
        suffix = get_suffix(path) or self._find_suffix(
            ast.unparse(context.index.resolve_object(read.path_node))
        )
        file_format = read.file_format or self._find_suffix_format(suffix or "")
        if file_format is None and get_callee_name(read.call) == "open":
            is_binary = "b" in str(context.evaluate_argument(read.call, "mode", 1))
            file_format = None if is_binary else build_text_stub
        file_format = file_format or self._find_suffix_format(self._find_decoded_suffix())
        stub = file_format and file_format(
            context, read.call if read.file_format else None, path or f".{suffix}"
        )
        if stub:
            self._add_creation(read.path_node, read.path, stub)

    def _find_decoded_suffix(self) -> str:
        match = re.search(r"decode_(png|jpeg|bmp|gif|wav|csv|image)\b", self._context.code)
        return match[1].replace("image", "png") if match else ""

    def _add_requested_file(self, read: FileRead) -> None:
        """Replace a response that the script parses without saving it."""
        context = self._context
        name = f"download.{self._find_suffix(context.code) or 'png'}"
        if read.file_format and (stub := read.file_format(context, read.call, name)):
            context.replace_node(read.path_node, f"create_stub_file({name!r}, {stub.arguments})")
            context.add_stub(Stub(read.key, stub.description, "the sandbox has no network", "file"))

    def _add_directories(self) -> FileRead | None:
        """Create the directories that the script lists. Return the read that is assumed to open their files."""
        context = self._context
        read = next((read for read in self._reads if read.path is None), None)
        is_listed = False
        for node, pattern in self._list_listings():
            path = evaluate_path(context.index, node)
            if not self._is_missing(node, path):
                continue
            suffix = self._find_suffix(f"{pattern}'", f"{path}'", ast.unparse(node), context.code)
            suffix = suffix or self._find_decoded_suffix() or "png"
            file_format = (read and read.file_format) or self._find_suffix_format(suffix)
            call = read.call if read and read.file_format else None
            if file_format and (stub := file_format(context, call, f".{suffix}")):
                pattern = f"{pattern}.{suffix}" if pattern.endswith("*") else pattern
                description = f"16 files, each {stub.description}"
                self._add_creation(node, path, stub._replace(description=description, pattern=pattern))
                is_listed = True
        return read if is_listed else None

    def _list_listings(self) -> Iterator[tuple[ast.expr, str]]:
        """Yield each directory with the pattern of its files, or each glob expression with an empty one."""
        context = self._context
        for call in context.index.calls:
            callee = context.qualify_callee(call)
            if re.fullmatch(_LISTING_CALLEE, callee):
                if call.args:
                    yield call.args[0], "*" if callee.startswith("os.") else ""
            elif isinstance(call.func, ast.Attribute) and _PATH_LISTING_METHOD.fullmatch(call.func.attr):
                yield call.func.value, str(context.evaluate_literal(find_argument(call, "pattern", 0), "*"))

    def _add_creation(self, node: ast.expr, path: str | None, stub: FileStub) -> None:
        context = self._context
        function, arguments = "create_stub_file", stub.arguments
        if stub.pattern is not None:
            function, arguments = "create_stub_directory", f"{stub.pattern!r}, {arguments}"
        if path and is_writable_path(path) and not stub.is_deferred and "chdir" not in context.code:
            # The reporter's statement stays verbatim, and a test for the file's existence succeeds.
            if path in self._created_paths:
                return
            self._created_paths.add(path)
            context.changes.statements.append(f"{function}({path!r}, {arguments})")
        else:
            start, end = context.get_span(node)
            context.changes.edits += [insert_text(start, f"{function}("), insert_text(end, f", {arguments})")]
        context.add_stub(Stub(path or get_node_key(node), stub.description, _MISSING_EVIDENCE, "file"))
