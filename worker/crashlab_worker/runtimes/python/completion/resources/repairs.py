"""Reads from a failure which file, directory, key, variable or package a script still lacks."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from crashlab.intake.snippets.python_imports import find_distribution
from crashlab.languages.python.imports import find_imported_modules
from crashlab.runtimes.python.packages import get_package_name
from crashlab_worker.runtimes.completion import Failure
from crashlab_worker.runtimes.python.completion.resources.arguments import LAUNCHER_VARIABLES
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext
from crashlab_worker.runtimes.python.completion.resources.files import is_writing_call, list_reads
from crashlab_worker.runtimes.python.completion.resources.packages import is_output_module
from crashlab_worker.runtimes.python.completion.resources.paths import get_suffix, is_writable_path
from crashlab_worker.runtimes.python.completion.resources.plan import ResourcePlan
from crashlab_worker.runtimes.python.completion.resources.toolkit import ResourceToolkit

MISSING_FILE = re.compile(
    r"No such file|NO_SUCHFILE|FileNotFoundError|(?:[Ff]ile|[Dd]irectory)\b.{0,200} (?:does not|doesn't) exist"
    r"|File not found|No file or directory found|Could not open '|\.\w{2,8} not found"
    r"|Failed to find any matching files|Could not find (?:directory|checkpoint)"
)
_PATH_IN_MESSAGE = re.compile(
    r"""directory: ['"]([^'"\n]+)|(\S+); No such file|directory (\S+) does not exist|name = '([^']+)'"""
    r"|([\w./-]+\.[a-z]\w{1,8})\b"
)
_MISSING_KEY = re.compile(
    r"""^['"]?([\w -]{1,60})(?:['"]$| is not a file in the archive)|object '([\w/]+)' doesn't"""
)
_MISSING_MODULE = re.compile(r"No module named '(\w+)'|pip install ([a-z][\w-]*)")
_MISSING_VARIABLE = re.compile(r"environment variable ([A-Z_][A-Z0-9_]{0,99})\b")
# Matches the modules that libraries import on demand without declaring them as dependencies.
_OPTIONAL_DEPENDENCY = re.compile(
    r"tensorboard|onnx|onnxscript|tf_keras|h5py|scipy|PIL|pillow|pandas|yaml|six|packaging|setuptools|pkg_resources"
    r"|accelerate|sentencepiece|safetensors|soundfile|pyarrow|openpyxl|pydot|sklearn|matplotlib|requests|tqdm|psutil"
    r"|expecttest|hypothesis|pytest|importlib_resources|ml_dtypes"
)


def list_resource_repairs(
    context: ResourceContext, toolkit: ResourceToolkit, failure: Failure
) -> Iterator[ResourcePlan]:
    """Yield the plans that may avoid `failure`, whose lines are those of `context.code`."""
    message = f"{failure.error_type}: {failure.message[:4000]}"
    if MISSING_FILE.search(message):
        yield from _list_file_repairs(context, toolkit, failure)
    yield from _list_package_repairs(context, failure)
    plan = context.plan
    if variable := _MISSING_VARIABLE.search(message):
        names = list(LAUNCHER_VARIABLES) if variable[1] in LAUNCHER_VARIABLES else [variable[1]]
        yield replace(plan, variables=_append_new_items(plan.variables, *names))
    if failure.error_type == "KeyError" and (match := _MISSING_KEY.search(failure.message)):
        key = match[1] or match[2]
        if "environ" in failure.output[-1000:] and re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII):
            yield replace(plan, variables=_append_new_items(plan.variables, key))
        elif any(stub.kind == "file" for stub in context.changes.stubs):
            yield replace(plan, keys=_append_new_items(plan.keys, key))
    if "None" in message and "add_argument" in context.code:
        yield replace(plan, fills_optional_arguments=True)


def _list_file_repairs(
    context: ResourceContext, toolkit: ResourceToolkit, failure: Failure
) -> Iterator[ResourcePlan]:
    plan = context.plan
    match = _PATH_IN_MESSAGE.search(failure.message[:4000])
    path = match[match.lastindex or 0] if match else ""
    calls = [
        call
        for call in context.index.calls
        if call.lineno <= (failure.script_line or 0) <= (call.end_lineno or 0)
    ]
    if is_writable_path(path) and any(is_writing_call(context, call) for call in calls):
        directory = posixpath.dirname(path) if get_suffix(path) or "No such file" in failure.message else path
        yield replace(plan, directories=_append_new_items(plan.directories, directory))
        return
    reads = list_reads(context, toolkit)
    if keys := {
        read.key for read in reads if read.call in calls or read.path_node.lineno == failure.script_line
    }:
        yield replace(plan, failed_calls=plan.failed_calls | keys)
    if is_writable_path(path) and get_suffix(path):
        yield replace(plan, paths=_append_new_items(plan.paths, path))
    elif is_writable_path(path):
        yield replace(plan, directories=_append_new_items(plan.directories, path))


def _list_package_repairs(context: ResourceContext, failure: Failure) -> Iterator[ResourcePlan]:
    plan, imported_modules = context.plan, find_imported_modules(context.code)
    listed_names = set(map(get_package_name, context.submission.case.packages))
    if failure.phase == "setup":
        for module in sorted(imported_modules):
            name = get_package_name(find_distribution(module) or module)
            if name in listed_names and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", failure.message):
                yield replace(plan, mocked_modules=_append_new_items(plan.mocked_modules, module))
        return
    match = _MISSING_MODULE.search(failure.message) if "Error" in (failure.error_type or "") else None
    if not match:
        return
    module = match[1] or match[2].replace("-", "_")
    if module in imported_modules and is_output_module(module):
        yield replace(plan, mocked_modules=_append_new_items(plan.mocked_modules, module))
    # Intake has decided which of the script's own imports are packages, and a message is untrusted text.
    elif module not in imported_modules and _OPTIONAL_DEPENDENCY.fullmatch(module):
        package = find_distribution(module) or module
        if package not in listed_names:
            yield replace(plan, added_packages=_append_new_items(plan.added_packages, package))


def _append_new_items(items: tuple[str, ...], *new_items: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*items, *new_items)))
