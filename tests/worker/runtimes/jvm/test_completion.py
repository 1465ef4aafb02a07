"""Tests the scripts that the Java completer generates, without compiling them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashlab.languages.java.parser import find_invalid_line
from crashlab_worker.runtimes.completion import Failure
from crashlab_worker.runtimes.jvm.scripts.program import build_program
from tests.fixtures.java_completion import (
    PASSED,
    build_compile_failure,
    complete_code,
    create_completer,
    get_script,
)

POOL_STACK = """\
java.lang.OutOfMemoryError: Cannot allocate new FloatPointer(25000000): totalBytes = 1G, physicalBytes = 2G
\tat org.nd4j.linalg.factory.Nd4j.zeros(Nd4j.java:10)
\tat java.util.concurrent.ThreadPoolExecutor.runWorker(ThreadPoolExecutor.java:1149)
"""


@pytest.mark.parametrize(
    ("code", "declaration"),
    [
        ("Nd4j.zeros(rows, 2);", "int rows = 4;"),
        ("Nd4j.zeros(shape);", "int[] shape = new int[] {4, 4};"),
        ("Nd4j.create(data);", "double[] data = StubArrays.fillArray(new double[4]);"),
        ("long total = limit;", "long limit = 4L;"),
        ("lookUp(userId);", "int userId = 4;"),
        ("if (verbose) { Nd4j.ones(1); }", "boolean verbose = true;"),
        ('log.info("done");', 'Logger log = org.slf4j.LoggerFactory.getLogger("report");'),
        ("for (String word : words) { }", 'String[] words = new String[] {"words", "words"};'),
        ("cache.put(1, 2);", "Map<Object,Object> cache = new HashMap<>();"),
        ("reportProgress(1);", "static void reportProgress(Object... arguments) {}"),
        ("double rate = readRate();", "static double readRate(Object... arguments) { return 0.01; }"),
        ("Nd4j.zeros(options.batchSize, 2);", "static int batchSize = 4;"),
        ("class A { void main() { Nd4j.zeros(SIZE); } int get() { return SIZE; } }", "static int SIZE = 4;"),
    ],
)
def test_type_is_inferred_from_usage(code, declaration):
    assert declaration in get_script(complete_code(code)[1])


def test_stated_number_is_used_in_every_alternative():
    completer, candidate = complete_code("Nd4j.zeros(batchSize, columns);", "It fails with batch size 96.")
    scripts = [get_script(other) for other in (candidate, *completer.list_alternatives(candidate))]
    assert all("int batchSize = 96;" in script for script in scripts)
    assert len(set(scripts)) == len(scripts) == 4


def test_variable_is_declared_after_the_statements_that_precede_its_use():
    script = get_script(complete_code("Nd4j.setDataType(null);\nx.mmul(x);\n")[1])
    assert script.index("setDataType") < script.index("INDArray x =") < script.index("x.mmul(x)")


def test_draft_without_gaps_is_the_only_initial_candidate():
    (candidate,) = create_completer("Nd4j.ones(2);").list_candidates()
    assert (get_script(candidate), candidate.stubs) == ("Nd4j.ones(2);", ())


def test_null_that_is_only_passed_on_is_kept():
    assert complete_code("INDArray mask = null;\nNd4j.hstack(mask);")[1].stubs == ()


def test_only_the_method_on_the_stack_is_called():
    code = "class A {\n    void first(int size) {}\n    void second(int size) { Nd4j.ones(size); }\n}\n"
    stack = (
        "java.lang.IllegalStateException: x\n\tat org.nd4j.A.b(A.java:1)\n\tat com.shop.A.second(A.java:3)\n"
    )
    script = get_script(complete_code(code, stack, uncalled_definitions=("A",))[1])
    assert "instance.second(4); // added call" in script
    assert "instance.first" not in script


def test_string_assigned_to_file_is_converted_without_a_trial():
    _, candidate = complete_code('File input = "a.txt";\n')
    assert get_script(candidate) == 'File input = new File("a.txt");\n'
    assert [stub.kind for stub in candidate.stubs] == ["edit"]


@pytest.mark.parametrize(
    ("code", "error", "expected"),
    [
        (
            "int count = Nd4j.ones(2).length();",
            ("count", "incompatible types: possible lossy conversion from long to int"),
            "int count = (int) (Nd4j.ones(2).length());",
        ),
        (
            "Nd4j.getRandom().check(thing);",
            ("check(", "incompatible types: int cannot be converted to org.nd4j.linalg.api.ndarray.INDArray"),
            "INDArray thing = StubData.createArray(4, 4);",
        ),
        (
            "import com.shop.Sizes;\nNd4j.ones(Sizes.WIDTH);",
            ("import", "package com.shop does not exist"),
            "static int WIDTH = 32;",
        ),
        (
            "DataSetIterator data = new ShopIterator(3);",
            ("ShopIterator", "cannot find symbol\n  symbol:   class ShopIterator\n  location: class Repro"),
            "DataSetIterator data = StubData.createIterator(",
        ),
        (
            "class A { void main() { read(); } void read() { Thread.sleep(1); } }",
            ("sleep", "unreported exception java.lang.InterruptedException; must be caught"),
            "void read() throws Exception {",
        ),
    ],
)
def test_compile_error_is_repaired(code, error, expected):
    completer, candidate = complete_code(code)
    repaired_candidate = next(
        iter(completer.list_repairs(candidate, build_compile_failure(candidate, error)))
    )
    assert expected in get_script(repaired_candidate)


@pytest.mark.parametrize(
    "message",
    [
        "cannot find symbol\n  symbol:   class SoftMax\n  location: package org.nd4j.ops",
        "package org.nd4j.ops does not exist",
        "cannot find symbol\n  symbol:   method removed()\n  location: variable op of type org.nd4j.ops.SoftMax",
    ],
)
def test_api_that_the_release_lacks_gets_no_stub(message):
    completer, candidate = complete_code(
        "import org.nd4j.ops.SoftMax;\nSoftMax op = new SoftMax();\nop.removed();"
    )
    assert (
        list(completer.list_repairs(candidate, build_compile_failure(candidate, ("SoftMax", message)))) == []
    )


def test_file_that_was_not_found_is_replaced_with_its_directory():
    completer, candidate = complete_code('String root = "x";\nnew FileReader(new File(root, "notes.txt"));')
    failure = Failure(outcome="could_not_run", error_type="FileNotFoundException", message="x/notes.txt")
    (repaired_candidate,) = completer.list_repairs(candidate, failure)
    assert 'new File(StubFiles.createText("notes.txt"))' in get_script(repaired_candidate)


def test_only_the_used_support_members_are_appended():
    script = get_script(complete_code("x.mmul(x);")[1])
    assert "static INDArray createArray" in script
    assert not any(name in script for name in ("createLabels", "StubFiles", "DataSet"))


def test_support_code_qualifies_a_name_that_the_script_imports_from_another_package():
    script = get_script(
        complete_code("import org.nd4j.linalg.dataset.api.DataSet;\nDataSet data = load();")[1]
    )
    assert "return new org.nd4j.linalg.dataset.DataSet(features, labels);" in script


def test_pool_has_enough_threads_to_exhaust_the_stated_limit():
    code = "int size = 5;\nNd4j.zeros(size);\n"
    completer, candidate = complete_code(code, POOL_STACK, {"limits": {"off_heap": 10**9}})
    scaled_candidate = next(iter(completer.list_scaled(candidate, PASSED)))
    assert "int size = 5;\nStubThreads.runInTurn(12, () -> {\nNd4j.zeros(size);\n});" in get_script(
        scaled_candidate
    )
    assert scaled_candidate.submission.case.limits == candidate.submission.case.limits


def test_repetitions_grow_only_if_the_report_suggests_them():
    completer, candidate = complete_code("Nd4j.zeros(1);\n")
    assert list(completer.list_scaled(candidate, PASSED)) == []
    completer, candidate = complete_code("Nd4j.zeros(1);\n", "It dies after a few minutes.")
    scaled_candidate = next(iter(completer.list_scaled(candidate, PASSED)))
    (rescaled_candidate,) = completer.list_scaled(scaled_candidate, PASSED)
    assert [other.stubs[0].value for other in (scaled_candidate, rescaled_candidate)] == ["30", "900"]


STATEMENTS = [
    "net.fit(data);",
    "INDArray y = x.add(loadBias()); // a comment",
    "for (int i = 0; i < count; i++) { total += values[i]; }",
    "SDVariable z = sd.mmul(left, right);",
    'File file = "data.csv";',
    "if (config.isEnabled()) log.info(name + 1);",
    "this.size = shape.length;",
    "Runnable task = () -> model.output(features);",
]


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    statements=st.lists(st.sampled_from(STATEMENTS), min_size=1, unique=True),
    template=st.sampled_from(
        ["{}\n", "void run(int n) {{\n{}\n}}\n", "class A {{\nvoid run() {{\n{}\n}}\n}}\n"]
    ),
)
def test_every_candidate_parses(statements, template):
    completer, candidate = complete_code(template.format("\n".join(statements)), f"A leak.\n{POOL_STACK}")
    for other in (
        candidate,
        *completer.list_alternatives(candidate),
        *completer.list_scaled(candidate, PASSED),
    ):
        assert find_invalid_line(get_script(other)) is None


def test_command_line_arguments_get_a_file_and_a_number():
    code = "class A { void main(String[] args) {\nnew FileReader(args[0]);\nint seed = Integer.parseInt(args[1]);\n} }"
    assert 'args = new String[] {StubFiles.createText("args0"), "1"};' in get_script(complete_code(code)[1])


def test_error_in_support_code_or_in_a_stub_file_is_no_match():
    completer, candidate = complete_code('x.mmul(read("a.h5"));\n', missing_files=("a.h5",))
    lines = get_script(candidate).split("\n")

    def find_faulty_stub(text, error_type):
        number = next(number for number, line in enumerate(lines, 1) if text in line)
        failure = Failure(outcome="crashed", error_type=error_type, script_lines=(number,))
        return completer.find_faulty_stub(candidate, failure)

    assert find_faulty_stub("Nd4j.rand", "RuntimeException")
    assert find_faulty_stub("x.mmul", "ZipException").name == "a.h5"
    assert find_faulty_stub("x.mmul", "RuntimeException") is None


def test_members_after_the_last_statement_keep_their_line_numbers():
    program, _ = build_program("void first() {}\nfirst(); // call\nclass Last {\n}\n", "Repro")
    assert program.split("\n")[2] == "} static class Last {"
    assert find_invalid_line(program) is None


def test_lombok_val_becomes_var_and_then_the_type_that_java_8_reports():
    completer, candidate = complete_code("val ones = Nd4j.ones(2);\n")
    assert get_script(candidate) == "var ones = Nd4j.ones(2);\n"
    for message in (
        "cannot find symbol\n  symbol:   class var",
        "org.nd4j.INDArray cannot be converted to var",
    ):
        (candidate,) = completer.list_repairs(candidate, build_compile_failure(candidate, ("ones", message)))
    assert get_script(candidate).startswith("INDArray ones = Nd4j.ones(2);\n")


def test_invented_size_takes_the_number_in_the_reported_message():
    report = "java.lang.IllegalStateException: The layer takes 9 values, and got 50"
    completer, candidate = complete_code("Nd4j.zeros(2, columns);", report)

    def list_repaired_scripts(message):
        return list(
            map(get_script, completer.list_repairs(candidate, Failure(outcome="crashed", message=message)))
        )

    assert "int columns = 50;" in list_repaired_scripts("The layer takes 9 values, and got 4")[0]
    assert list_repaired_scripts("The layer takes 7 values, and got 50") == []
    assert list_repaired_scripts("Another layer lacks 9 values, and got 4") == []


def test_only_code_after_the_reported_call_is_removed_for_a_compile_error():
    stack = "java.lang.IllegalStateException: x\n\tat org.nd4j.A.reshape(A.java:1)\n"
    completer, candidate = complete_code("Nd4j.before();\nNd4j.ones(2).reshape(3);\nNd4j.after();\n", stack)
    (repaired,) = completer.list_repairs(
        candidate, build_compile_failure(candidate, ("after", "no such method"))
    )
    assert get_script(repaired).split() == ["Nd4j.before();", "Nd4j.ones(2).reshape(3);"]


def test_failed_assertion_is_ignored_and_its_line_is_kept():
    completer, candidate = complete_code("Assert.assertEquals(1, Nd4j.ones(2).length());\n")
    (repaired,) = completer.list_repairs(
        candidate, Failure(outcome="could_not_run", error_type="AssertionError")
    )
    assert get_script(repaired).startswith("try {\nAssert.assertEquals(1, Nd4j.ones(2).length());\n} catch (")
    assert [stub.skips_failed_assertion for stub in repaired.stubs] == [True]


def test_fluent_assertion_only_evaluates_its_operand():
    script = get_script(complete_code("assertThat(Nd4j.ones(2)).isNotNull();\n")[1])
    assert script == "java.util.Arrays.asList(Nd4j.ones(2));\n"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('new ClassPathResource("a.txt").getFile()', 'read(new File(StubFiles.createText("a.txt")));'),
        (
            'getClass().getResourceAsStream("a.txt")',
            'read(StubFiles.openFile(StubFiles.createText("a.txt")));',
        ),
        ('new ClassPathResource("a.txt")', 'getFile() { return new File(StubFiles.createText("a.txt")); }'),
    ],
)
def test_class_path_resource_becomes_a_file(expression, expected):
    assert expected in get_script(complete_code(f"read({expression});", missing_files=("a.txt",))[1])


def test_concurrent_threads_share_a_variable_that_a_method_uses():
    code = "void predict(int size) {\n    cache.put(size, size);\n}\n"
    completer, candidate = complete_code(code, "It fails if multiple threads call it.")
    script = get_script(next(iter(completer.list_scaled(candidate, PASSED))))
    assert script.index("cache = new HashMap") < script.index("void predict")
