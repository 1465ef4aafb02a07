"""Resolves the files and packages that a script depends on."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath, PureWindowsPath

from crashlab.intake.report_bundle import ReportBundle, get_original_name
from crashlab.intake.snippets.python_imports import find_distribution, is_stdlib_module
from crashlab.intake.snippets.stack_packages import is_library_module, list_stack_modules
from crashlab.languages.python.imports import find_imported_modules
from crashlab.patterns.report_rules import ReportRules
from crashlab.runtimes.jvm.coordinates import find_coordinates
from crashlab.runtimes.python.reported_versions import find_listed_version, find_stated_version

DATA_SUFFIXES = (
    "onnx|ort|pt|pth|pt2|ckpt|safetensors|bin|h5|hdf5|keras|pb|tflite|zip|gz|npy|npz|pkl|pickle|csv|tsv|txt|json|ya?ml"
    "|jpe?g|png|bmp|tiff?|wav|mp3|mp4|tfrecords?|parquet|vec|dat|mat"
)
_FILE_LITERAL = re.compile(
    rf"""(['"])((?!https?:)[^'"\n]{{0,250}}?[\w}}]\.(?:{DATA_SUFFIXES})|(?:[A-Z]:[\\/]|/(?:home|Users|data|mnt|content)/|~/|/?path/to)[^'"\n]{{0,250}})\1"""
)
_WRITES = re.compile(
    r"save|export|write|dump|to_csv|OutputStream|createTemp|download|get_file|retrieve|_filepath|['\"][wa]b?['\"]",
    re.IGNORECASE,
)
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)
_READS_ARGUMENTS = re.compile(r"sys\.argv\[[1-9]\]|required ?= ?True|add_argument\(['\"]\w|\bargs\[0\]")
_JAVA_IMPORT = re.compile(r"^import (?:static )?([\w.]+)", re.MULTILINE)
_MAX_DEPENDENCY_COUNT = 50


@dataclass
class ScriptDependencies:
    """`code` has its paths rewritten to the attachments. `missing_paths` are read by it but not attached."""

    code: str
    missing_paths: list[str] = field(default_factory=list)
    missing_modules: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    # The attached modules that must be restored to their original file names.
    files: dict[str, str] = field(default_factory=dict)
    # The concatenated code of the attached modules that the script imports.
    imported_code: str = ""
    # Whether the code imports a third-party package that is on the report's stack.
    imports_stack_package: bool = False

    @property
    def missing_files(self) -> list[str]:
        """The base names of `missing_paths`, and the file names of `missing_modules`."""
        names = [PureWindowsPath(path).name or path for path in self.missing_paths]
        return [*names, *(f"{module}.py" for module in self.missing_modules)]

    @property
    def reads_arguments(self) -> bool:
        return bool(_READS_ARGUMENTS.search(self.code))


def resolve_dependencies(code: str, bundle: ReportBundle, rules: ReportRules) -> ScriptDependencies:
    dependencies = ScriptDependencies(code)
    _resolve_file_paths(dependencies, bundle)
    if rules.language == "python":
        _resolve_modules(dependencies, bundle, rules)
        dependencies.packages += rules.read_packages(bundle.report_text, code)
    else:
        dependencies.packages = _find_maven_packages(code, bundle, rules)
    return dependencies


def _find_maven_packages(code: str, bundle: ReportBundle, rules: ReportRules) -> list[str]:
    """Return the coordinates in the report whose group provides one of the third-party imports of `code`."""
    imports = [name for name in _JAVA_IMPORT.findall(code) if not name.startswith(rules.bundled_packages)]
    packages = (
        f"{coordinate.group}:{coordinate.artifact}:{coordinate.version}"
        for coordinate in (find_coordinates(bundle.report_text) if imports else ())
        if any(name.startswith(coordinate.group + ".") for name in imports)
    )
    return list(dict.fromkeys(packages))


def _resolve_file_paths(dependencies: ScriptDependencies, bundle: ReportBundle) -> None:
    attachment_names = {PurePosixPath(name).name.lower(): name for name in bundle.attachments}
    code = _COMMENT_LINE.sub("", dependencies.code)
    paths = list(dict.fromkeys(literal[2] for literal in _FILE_LITERAL.finditer(code)))
    for path in paths[:_MAX_DEPENDENCY_COUNT]:
        base_name = PureWindowsPath(path).name
        if base_name.lower() in attachment_names:
            dependencies.code = _replace_path(dependencies.code, path, attachment_names[base_name.lower()])
        elif not _is_written(path, code):
            dependencies.missing_paths.append(path)
        elif base_name != path and "." in base_name and "mkdir" not in code and "makedirs" not in code:
            # The reporter's directories do not exist in the sandbox.
            dependencies.code = _replace_path(dependencies.code, path, base_name)


def _replace_path(code: str, path: str, name: str) -> str:
    # `name` is untrusted, so it is escaped to stay inside the string literal.
    escaped_name = re.sub(r"""['"\\]""", r"\\\g<0>", name)
    return code.replace(f'"{path}"', f'"{escaped_name}"').replace(f"'{path}'", f"'{escaped_name}'")


def _is_written(path: str, code: str) -> bool:
    """Return whether `code` writes `path`, directly or through a variable."""
    lines = code.split("\n")
    first_index = next(index for index, line in enumerate(lines) if path in line)
    variable = re.search(r"(\w{1,80}) ?= ", lines[first_index].partition(path)[0][-200:])
    use_indexes = [
        first_index,
        *(
            index
            for index, line in enumerate(lines)
            if variable and index > first_index and variable[1] in line
        ),
    ]
    return any(
        _WRITES.search(
            _get_call_text(lines, index).replace(path, "").replace(variable[1] if variable else path, "")
        )
        for index in use_indexes[:20]
    )


def _get_call_text(lines: list[str], index: int) -> str:
    start = index
    while start > max(0, index - 12) and lines[start - 1].rstrip().endswith((",", "(")):
        start -= 1
    return " ".join(lines[start : index + 1])


def _resolve_modules(dependencies: ScriptDependencies, bundle: ReportBundle, rules: ReportRules) -> None:
    local_modules = {get_original_name(name).removesuffix(".py"): name for name in bundle.sources}
    directories = {name.partition("/")[0] for name in local_modules if "/" in name}
    stack_modules = list_stack_modules(bundle.report_text.text, dependencies.code)
    dependencies.imports_stack_package = not set(stack_modules) <= {*local_modules, *directories}
    pending_modules, visited_modules = (
        [*sorted(find_imported_modules(dependencies.code)), *stack_modules],
        set(rules.framework_modules),
    )
    while pending_modules:
        module = pending_modules.pop(0)
        if module in visited_modules or is_stdlib_module(module):
            continue
        visited_modules.add(module)
        if module in local_modules or module in directories:
            for stem in (stem for stem in local_modules if stem.partition("/")[0] == module):
                text = bundle.sources[local_modules[stem]]
                dependencies.imported_code += "\n" + text
                dependencies.files |= {} if local_modules[stem] == f"{stem}.py" else {f"{stem}.py": text}
                pending_modules += sorted(find_imported_modules(text))
        elif distribution := find_distribution(module):
            version = None
            if len(dependencies.packages) < _MAX_DEPENDENCY_COUNT:
                version = find_listed_version(bundle.report_text, distribution)
                # Prose names many versions, so it is read only for the packages that the report is about.
                if module in stack_modules or (module in rules.client_modules and is_library_module(module)):
                    aliases = rules.package_aliases.get(distribution, "")
                    version = version or find_stated_version(bundle.report_text, distribution, aliases)
            dependencies.packages.append(f"{distribution}=={version}" if version else distribution)
        else:
            dependencies.missing_modules.append(module)
