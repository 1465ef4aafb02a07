"""`StubFactory`: creates the Java expression of each stub."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from tree_sitter import Node

from crashlab.domain.facts import CaseDraft, ReportFacts
from crashlab.languages.java.parser import require_java_tree
from crashlab_worker.runtimes.completion import Failure, Stub, StubKind
from crashlab_worker.runtimes.jvm.completion import numbers
from crashlab_worker.runtimes.jvm.completion.plan import Plan
from crashlab_worker.runtimes.jvm.completion.stated_values import find_integer_list
from crashlab_worker.runtimes.jvm.completion.stub_types import JDK_TYPES, StubType, rank_types
from crashlab_worker.runtimes.jvm.completion.syntax import find_variables
from crashlab_worker.runtimes.jvm.completion.usage import Usage, collect_usages

_NUMBER_FORMATS = {"int": "{:.0f}", "long": "{:.0f}L", "double": "{!r}", "float": "{!r}f"}
_PRIMITIVES = {"Integer": "int", "Long": "long", "Double": "double", "Float": "float", "Boolean": "boolean"}
_FIXED_VALUES = {
    "Logger": 'org.slf4j.LoggerFactory.getLogger("report")',
    "char": "','",
    "Object": "new Object()",
    # Idle threads of a cached pool would delay the JVM's exit by a minute.
    "ExecutorService": "new ForkJoinPool(4)",
}
_EMPTY_COLLECTIONS = {"Map": "HashMap", "Set": "HashSet", "Queue": "LinkedList"}
_FILE_TYPES = {
    "File": "new File({})",
    "Path": "Paths.get({})",
    "InputStream": "StubFiles.openFile({})",
    "String": "{}",
}
_PATH_NAME = r"(?i)(?:path|file(?:_?name)?|dir|directory|folder|location)(?:\(\))?$"
_FORMAT_ERROR = re.compile(
    r"(?i)(?:IO|EOF|Zip|NumberFormat|Parse|Json\w+|FileNotFound)Exception|file format|unable to (?:read|open|guess)"
    r"|signature|magic|corrupt(?:ed)? file|\bH5[A-Z]"
)
_MAX_INT = 2**31 - 1
FLOAT_BYTES = 4


class Value(NamedTuple):
    expression: str
    evidence: str = ""
    # Shown in place of `expression`, if that is a call to support code.
    description: str = ""
    kind: StubKind = "value"


class StubFactory:
    """Creates the stubs of one plan, and records them. This base class supports the JDK's types."""

    stub_types: ClassVar[tuple[StubType, ...]] = JDK_TYPES
    # Each file has one class, whose members are appended to a script that refers to them.
    support_files: ClassVar[tuple[Path, ...]] = tuple(
        sorted(Path(__file__).with_name("support").glob("*.java"))
    )
    # A class that is imported from one of these packages is never replaced by a stub.
    package_prefixes: ClassVar[tuple[str, ...]] = ()
    # Matches the simple names of the framework's classes that only display progress, and need a server.
    monitoring_types: ClassVar[str] = "(?!)"

    def __init__(self, draft: CaseDraft, facts: ReportFacts, plan: Plan) -> None:
        self.draft, self.facts, self.plan = draft, facts, plan
        self.root = require_java_tree(draft.code)
        self.usages = collect_usages(self.root)
        self.variables = find_variables(self.root)
        self.stubs: dict[str, Stub] = {}
        # The type of each stub that was created.
        self.created_types: dict[str, str] = {}
        self.invented_numbers: dict[str, float] = {}
        # The default number of features or classes, and the default length, height or width.
        self.size = plan.size or numbers.select_variant(numbers.SIZES, plan.variant)
        self.extent = plan.extent or numbers.select_variant(numbers.EXTENTS, plan.variant)

    def record_stub(self, name: str, value: str, evidence: str, kind: StubKind = "edit") -> None:
        self.stubs.setdefault(name, Stub(name, value, evidence, kind))

    def list_types(self, name: str, usage: Usage | None = None) -> list[str]:
        """Return the possible types of the undefined `name`, most likely first."""
        fact = self.facts.find_shape(name)
        array_type = "double" + "[]" * (len(fact.dimensions) if fact else 1)
        type_names = rank_types(name, usage or self.usages[name], self.stub_types)
        if type_names == ["int"] and find_integer_list(self.facts.text, [name]):
            return ["int[]"]
        return [array_type if type_name == "double[]" else type_name for type_name in type_names]

    def create_stub(self, name: str, type_name: str, usage: Usage | None = None) -> str | None:
        """Return an expression of `type_name` for `name` and record it, or return None for an unknown type."""
        usage = usage or self.usages[name]
        value = self.create_value(name, type_name, usage)
        if value is None:
            return None
        self.created_types[name] = type_name
        evidence = value.evidence or _describe_usage(type_name, usage)
        self.record_stub(name, value.description or value.expression, evidence, value.kind)
        return value.expression

    def create_value(self, name: str, type_name: str, usage: Usage) -> Value | None:
        type_name = _PRIMITIVES.get(type_name, type_name)
        if type_name in _NUMBER_FORMATS or type_name == "Number":
            number, evidence = self.select_number(name, usage, type_name in ("int", "long"))
            return Value(_NUMBER_FORMATS.get(type_name, "{!r}").format(number), evidence)
        is_path = type_name != "String" or any(re.search(_PATH_NAME, hint) for hint in (name, *usage.aliases))
        if type_name in _FILE_TYPES and is_path:
            file = self.create_file(re.sub(r"\W", "", name), usage)
            return file._replace(expression=_FILE_TYPES[type_name].format(file.expression))
        if type_name in ("String", "boolean"):
            return self._create_literal(name, type_name)
        if type_name == "Random":
            return Value(f"new java.util.Random({self.plan.variant + 1})")
        if type_name in _FIXED_VALUES:
            return Value(_FIXED_VALUES[type_name], kind="edit" if type_name == "Logger" else "value")
        return self._create_container(name, type_name, usage)

    def select_number(self, name: str, usage: Usage, is_integer: bool = True) -> tuple[float, str]:
        """Return the number that the report states for `name`, with the evidence, or else a likely one."""
        callees = [context.partition(":")[0] for context in usage.contexts if re.match(r"[a-z]\w*:", context)]
        hints = [re.sub(r"^.*\.(?:get)?|^get|\(\)$", "", name), *usage.aliases, *callees]
        for fact in filter(None, map(self.facts.find_scalar, hints)):
            if (
                isinstance(fact.value, int | float)
                and not isinstance(fact.value, bool)
                and fact.source != "code"
            ):
                return fact.value, f'the report has "{fact.evidence}"'
        if name in self.plan.numbers:
            return self.plan.numbers[name], "the report's error message has this number in its position"
        values = numbers.list_likely_numbers(hints)
        if values in (numbers.SIZES, numbers.EXTENTS, numbers.BATCH_SIZES) and (
            size := self._grow_size(usage)
        ):
            return size, self.plan.scale.evidence
        defaults: dict[Sequence[float], int] = {numbers.SIZES: self.size, numbers.EXTENTS: self.extent}
        number = defaults.get(values) or numbers.select_variant(values, self.plan.variant)
        self.invented_numbers[name] = number
        return (max(1, int(number)) if is_integer and isinstance(number, float) else number), ""

    def evaluate_integer(self, node: Node) -> int | None:
        """Return the value that the expression `node` has in the completed script, or None if it is not constant."""
        return numbers.evaluate_integer(node, self._resolve_name)

    def create_file(self, path: str, usage: Usage) -> Value:
        """Return an expression that creates a substitute for the file `path`, and evaluates to its own path."""
        name = json.dumps(get_file_name(path))
        extension = path.rpartition(".")[2].lower()
        if re.fullmatch(r"png|jpe?g|bmp|gif|tiff?", extension) or re.search(r"(?i)image|img", path):
            size = self.extent
            return Value(
                f"StubFiles.createImage({name}, {size})", "", f"a random {size}x{size} image", "file"
            )
        if extension in ("csv", "tsv", "data"):
            call = f'StubFiles.createTable({name}, 32, {self.size + 1}, -1, 0, ",")'
            return Value(call, "", f"a CSV file of 32 rows and {self.size + 1} columns", "file")
        return Value(f"StubFiles.createText({name})", "", "a text file of random sentences", "file")

    def list_initial_hints(self) -> Iterable[Any]:
        """Return the `Plan.hints` of the initial candidates."""
        return (None,)

    def list_repaired_hints(self, failure: Failure) -> Iterable[Any]:
        """Return `Plan.hints` under which the stubs that this factory created may avoid `failure`."""
        return ()

    def find_faulty_stub(self, failure: Failure) -> Stub | None:
        """Return the stub whose generated content, shape or type caused the error of `failure`."""
        files = (stub for stub in self.stubs.values() if stub.kind == "file")
        return next(files, None) if _FORMAT_ERROR.search(f"{failure.error_type}: {failure.message}") else None

    def find_input_paths(self) -> Iterable[str]:
        """Return the string literals that the framework reads as paths, beyond `CaseDraft.missing_files`."""
        return ()

    def find_capacity(self) -> tuple[int, str] | None:
        """Return a size in bytes that the data must exceed to fill what the code configures, with the evidence."""
        return None

    def replace_downloads(self, code: str) -> str:
        return code

    def add_framework_calls(self, code: str) -> str:
        """Return `code` with calls that run the framework objects that it builds and never runs."""
        return code

    def format_result_call(self, type_name: str, expression: str) -> str | None:
        """Return a statement that runs `expression`, if `type_name` is a framework object that can be run."""
        return None

    def get_constants(self) -> Mapping[str, str]:
        """Return the initializers of the constants in `support_files`."""
        return {"SEED": str(self.plan.variant + 1)}

    def _resolve_name(self, name: str) -> Node | int | None:
        variable = self.variables.get(name)
        if variable and (value := variable.child_by_field_name("value")):
            return value
        is_stub = variable or {name, name.partition(".")[0]} & (self.plan.names | self.plan.classes)
        if not is_stub or rank_types(name, self.usages[name], self.stub_types)[:1] in (
            ["double[]"],
            ["int[]"],
        ):
            return None
        return int(self.select_number(name, self.usages[name])[0])

    def _grow_size(self, usage: Usage) -> int | None:
        """Return the size at which a call whose arguments all have that size allocates `Scale.data_bytes`."""
        counts = [
            int(match[1]) for context in usage.contexts if (match := re.match(r"[A-Z].*/(\d+)", context))
        ]
        if not self.plan.scale.data_bytes or not counts or "." not in "".join(usage.contexts):
            return None
        return min(_MAX_INT, round((self.plan.scale.data_bytes / FLOAT_BYTES) ** (1 / max(counts))))

    def _create_literal(self, name: str, type_name: str) -> Value:
        fact = self.facts.find_scalar(name)
        if fact and isinstance(fact.value, str if type_name == "String" else bool):
            return Value(json.dumps(fact.value), f'the report has "{fact.evidence}"')
        if type_name == "boolean":
            # Variants 0 and 1 both use `true`: variant 1 must be as valid as variant 0, and `false` may select an
            # invalid branch.
            return Value(json.dumps(self.plan.variant % 4 < 2))
        if "delimiter" in name.lower():
            return Value('","')
        if name.endswith("()"):
            # A method that generates names must return equal names for equal arguments.
            return Value(f"{json.dumps(name[:-2])} + Arrays.toString(arguments)", "", "its arguments, joined")
        return Value(json.dumps("word1" if name.lower().endswith("word") else name))

    def _create_container(self, name: str, type_name: str, usage: Usage) -> Value | None:
        container, _, element_type = type_name.removesuffix(">").partition("<")
        if container in _EMPTY_COLLECTIONS or type_name in ("List<Object>", "List"):
            return Value(f"new {_EMPTY_COLLECTIONS.get(container, 'ArrayList')}<>()")
        size, fact = self.size, self.facts.find_shape(name)
        stated_lengths = (
            tuple(size if length is None else length for length in fact.dimensions) if fact else ()
        )
        evidence = f'the report has "{fact.evidence}"' if fact else ""
        if type_name in ("int[]", "long[]") and (stated := find_integer_list(self.facts.text, [name])):
            suffix = "L" * (type_name == "long[]")
            return Value(
                f"new {type_name} {{{', '.join(f'{value}{suffix}' for value in stated.values)}}}",
                stated.evidence,
            )
        if type_name in ("int[]", "long[]") and re.search(r"(?i)shape|size|dim|kernel|stride|pad", name):
            number = self.select_number(name, usage)[0]
            return Value(
                f"new {type_name} {{{', '.join(map(str, stated_lengths or (number, number)))}}}", evidence
            )
        if array := re.fullmatch(r"(int|long|float|double|byte)((?:\[\])+)", type_name):
            rank = len(array[2]) // 2
            lengths = "".join(
                f"[{length}]"
                for length in (stated_lengths if len(stated_lengths) == rank else (size,) * rank)
            )
            return Value(
                f"StubArrays.fillArray(new {array[1]}{lengths})", evidence, f"a random {array[1]}{lengths}"
            )
        is_array = type_name.endswith("[]")
        if is_array or container in ("List", "ArrayList", "Collection", "Iterable"):
            element_type = type_name.removesuffix("[]") if is_array else element_type
            if element := self.create_value(name, element_type, usage):
                count = self.get_element_count(element_type, usage)
                elements = ", ".join([element.expression] * count)
                array_text = f"new {element_type}[] {{{elements}}}"
                expression = array_text if is_array else f"new ArrayList<>(Arrays.asList({elements}))"
                description = f"{count} times {element.description or element.expression}"
                return Value(expression, element.evidence, description)
        return None

    def get_element_count(self, element_type: str, usage: Usage) -> int:
        """Return the length of a stub array or list."""
        return 2


def get_file_name(path: str) -> str:
    """Return the last component of a POSIX or Windows `path`, with only characters that are safe in a name."""
    name = re.split(r"[/\\]", path.rstrip("/\\"))[-1]
    return re.sub(r"[^\w.-]", "_", name).lstrip(".") or "data"


def _describe_usage(type_name: str, usage: Usage) -> str:
    if callee := next((context.partition(":")[0] for context in usage.contexts if ":" in context), None):
        return f"the code passes it to {callee}"
    if usage.members:
        return f"the code uses its member {usage.members[0].lstrip('.')}"
    return f"the code uses it as {type_name}"
