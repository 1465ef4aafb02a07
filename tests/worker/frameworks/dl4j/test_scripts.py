import pytest

from crashlab.primitives.errors import CouldNotRunError
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.dl4j.adapter import Dl4jAdapter
from crashlab_worker.sandbox.sandbox import Sandbox

PRINT_SUM = 'System.out.println("sum " + Nd4j.ones(3).sumNumber());'


@pytest.fixture(scope="module")
def run_script(run_trial):
    def run_script_trial(text, process_reuse="reused", name="my snippet.java", files=None, **fields):
        return run_trial(process_reuse, script=name, files={name: text.encode(), **(files or {})}, **fields)

    return run_script_trial


@pytest.mark.parametrize(
    "text",
    [
        PRINT_SUM,
        f"\ufeff// caf\u00e9\r\nThread.sleep(1);\r\n{PRINT_SUM}\r\n",
        f"{{ int x = 1; }}\n{{ int x = 2; {PRINT_SUM} }}",
        f"private final int n = 1;\nprintSum();\nvoid printSum() {{ {PRINT_SUM} }}\nclass Unused {{}}",
        f"int n = 1;\npublic static void main(String[] args) {{ Thread.sleep(n); {PRINT_SUM} }}",
        f"void main() {{ new Inner().printSum(); }}\nclass Inner {{ void printSum() {{ {PRINT_SUM} }} }}",
        f"void testSum() {{ printSum(); }}\nvoid printSum() {{ {PRINT_SUM} }}",
        f"@Test\npublic void testSum() {{ assertEquals(1, 1); {PRINT_SUM} }}\nimport static org.junit.Assert.*;",
        f"package a.b;\nimport x.Unused;\n"
        f"public class Other {{ public static void main(String... a) {{ {PRINT_SUM} }} }}",
        f"class First {{}}\n"
        f"class Outer {{ static class In {{ public static void main(String a[]) {{ {PRINT_SUM} }} }} }}",
        f"public class T {{ int n; @Before void setUp() {{ n = 1; }} @Test void t() {{ if (n > 0) {PRINT_SUM} }} }}",
        f"import org.nd4j.linalg.factory.*;\nimport org.nd4j.gone.*;\n"
        f"INDArray X = Nd4j.ones(1); X.addi(1); {PRINT_SUM}",
    ],
)
def test_each_script_form_is_completed_and_run(run_script, text):
    trial = run_script(text)
    assert (trial.outcome_name, trial.execution.output.count("sum 3.0")) == ("passed", 1), trial.reason


@pytest.mark.sweep
@pytest.mark.parametrize(
    "text",
    [
        f"void main() {{ IO.println(List.of(Map.entry(1, 2))); {PRINT_SUM} }}",
        f"import module java.base;\nclass A {{ void main() {{ Arena.ofAuto(); {PRINT_SUM} }} }}",
        f"import module java.base;\nvoid main() {{ Arena.ofAuto(); {PRINT_SUM} }}",
    ],
)
def test_java_25_compact_source_files_and_module_imports_run(run_script, text):
    trial = run_script(text, runtime="25")
    assert (trial.outcome_name, trial.execution.output.count("sum 3.0")) == ("passed", 1), trial.reason


def test_ambiguous_class_name_resolves_to_the_preferred_package(run_script):
    expected_packages = {
        "DataSet": "org.nd4j.linalg.dataset",
        "Random": "java.util",
        "LSTM": "org.deeplearning4j.nn.conf.layers",
        "MergeVertex": "org.deeplearning4j.nn.conf.graph",
        "DataType": "org.nd4j.linalg.api.buffer",
        "Evaluation": "org.nd4j.evaluation.classification",
        "Adam": "org.nd4j.linalg.learning.config",
        "Pair": "org.nd4j.common.primitives",
        "LossFunction": "org.nd4j.linalg.lossfunctions.LossFunctions",
        "Math": "java.lang",
    }
    trial = run_script(
        "".join(f"System.out.println({name}.class.getCanonicalName());" for name in expected_packages)
    )
    assert trial.execution.output.split()[-len(expected_packages) :] == [
        f"{package}.{name}" for name, package in expected_packages.items()
    ]


def test_import_of_a_relocated_class_is_repaired(run_script):
    trial = run_script(
        "import org.deeplearning4j.datasets.iterator.impl.ListDataSetIterator;\n"
        "new ListDataSetIterator<>(Arrays.asList(new DataSet(Nd4j.ones(1, 2), Nd4j.ones(1, 1))));"
    )
    assert trial.outcome_name == "passed", trial.reason
    assert trial.launch_spec.differences == (
        "ListDataSetIterator was imported from org.deeplearning4j.datasets.iterator.utilty, where this release has it",
    )


def test_script_reads_attached_files(run_script):
    text = 'System.out.print(new String(Files.readAllBytes(Paths.get("data/x.txt"))));'
    assert run_script(text, files={"data/x.txt": b"attached"}).execution.output.endswith("attached")


def test_compile_error_has_the_original_line_number(run_script):
    text = "\nint x = 1;\nNd4j.noSuchMethod(x);"
    assert "my snippet.java:3: cannot find symbol symbol: method noSuchMethod(int)" in run_script(text).reason
    with pytest.raises(
        CouldNotRunError, match=r"compilation failed: my snippet\.java:3: error: cannot find symbol"
    ):
        run_script(text, "cold")


def test_class_without_an_entry_point_is_rejected(run_script):
    with pytest.raises(CouldNotRunError, match="no main method"):
        run_script("class Empty { void idle() {} }")


@pytest.mark.parametrize("process_reuse", ["reused", "cold"])
@pytest.mark.parametrize(
    ("text", "code", "output"),
    [
        ("System.exit(7);", 7, ""),
        (
            'new Thread(() -> { LockSupport.parkNanos(200_000_000); System.out.print("late"); }).start();',
            0,
            "late",
        ),
        (
            "new Thread(() -> { throw new ArithmeticException(); }).start(); new CountDownLatch(1).await();",
            1,
            "Arith",
        ),
        (
            "Executors.newFixedThreadPool(1).submit(() -> {}); throw new ArithmeticException();",
            1,
            "Arithmetic",
        ),
    ],
)
def test_exit_status_matches_plain_java_except_that_any_uncaught_exception_is_fatal(
    run_script, process_reuse, text, code, output
):
    execution = run_script(text, process_reuse).execution
    assert execution.status.code == code
    assert output in execution.output


def test_thread_pool_without_shutdown_times_out_with_a_thread_dump(run_script):
    trial = run_script("Executors.newFixedThreadPool(1).submit(() -> {});", limits={"timeout": 4})
    assert trial.outcome_name == "timed_out"
    assert "ThreadPoolExecutor.getTask" in trial.execution.output


def test_off_heap_garbage_does_not_cause_an_oom(run_script):
    text = "for (int i = 0; i < 60; i++) { Nd4j.ones(5_000_000); Thread.sleep(20); }"
    assert run_script(text, "cold", limits={"memory": "1GiB"}).outcome_name == "passed"


def test_javacpp_limits_apply_only_with_an_explicit_heap_limit(run_script):
    text = "new BytePointer(300L << 20);"
    assert run_script(text, "cold", limits={"memory": "1GiB"}).outcome_name == "passed"
    assert run_script(text, "cold", limits={"heap": "256MiB"}).signature.kind == "host_oom"


def test_settings_and_environment_variables_reach_the_script(run_script):
    text = (
        'System.out.print("got " + System.getenv("A") + System.getProperty("b.c") + Nd4j.ones(1).dataType());'
    )
    settings = {"dtype": "double", "properties": {"b.c": 2}}
    trial = run_script(text, "cold", env={"A": 1, "CRASHLAB_WARM": 1}, settings=settings)
    assert trial.execution.output.endswith("got 12DOUBLE")
    assert not any("ready" in event for event in trial.execution.events)


def test_package_is_on_the_class_path_and_an_unknown_package_is_reported(run_script):
    text = 'System.out.print(org.apache.commons.csv.CSVFormat.TDF.format("a", "b"));'
    assert run_script(
        text, "cold", packages=["org.apache.commons:commons-csv:1.10.0"]
    ).execution.output.endswith("a\tb")
    with pytest.raises(CouldNotRunError, match=r"have no org\.apache\.commons:commons-csv:0\.0\.404"):
        run_script(text, packages=["org.apache.commons:commons-csv:0.0.404"])


def test_cpu_rewrite_removes_only_cuda_statements_and_runs(run_script):
    text = f"""import org.nd4j.jita.conf.Configuration;
    public static void main(String[] args) {{
        Configuration cuda = CudaEnvironment.getInstance()
            .getConfiguration();
        if (args.length == 0) cuda.allowMultiGPU(true);
        Runnable printSum = () -> {{ org.nd4j.jita.allocator.impl.AtomicAllocator.getInstance(); {PRINT_SUM} }};
        printSum.run();
    }}"""
    case = {
        "script": text,
        "device": "cuda",
        "build": "cuda-11.6",
        "packages": ["org.nd4j:nd4j-cuda-11.6:1.0.0-M2.1"],
    }
    cpu_submission, removal_notices = Dl4jAdapter().rewrite_for_cpu(validate_submission(case))
    assert (cpu_submission.case.device, cpu_submission.case.build, cpu_submission.case.packages) == (
        "cpu",
        None,
        [],
    )
    assert [notice.split(" was removed")[0][-6:] for notice in removal_notices] == [
        "line 3",
        "line 5",
        "line 6",
    ]
    assert "sum 3.0" in run_script(cpu_submission.script_text).execution.output


def test_case_library_path_is_prepended_to_the_toolchain_library_path(run_script):
    trial = run_script(PRINT_SUM, "cold", env={"LD_LIBRARY_PATH": "/usr/local/cuda/lib64"})
    case_directory, toolchain_directory = trial.launch_spec.runner.env["LD_LIBRARY_PATH"].split(":")
    assert (trial.outcome_name, case_directory) == ("passed", "/usr/local/cuda/lib64")
    assert toolchain_directory == f"{trial.launch_spec.mounts[0]}/lib"


def test_script_is_compiled_once_for_several_trials(run_script, monkeypatch):
    def count_compilation(sandbox, *arguments):
        sandboxes.append(sandbox)
        return compile_files(sandbox, *arguments)

    sandboxes, compile_files = [], Sandbox.compile_files
    monkeypatch.setattr(Sandbox, "compile_files", count_compilation)
    text = f"new Runnable() {{ public void run() {{ {PRINT_SUM} }} }}.run();"
    # Another `shm` size needs another sandbox.
    for limits in ({}, {"shm": "64MiB"}):
        assert "sum 3.0" in run_script(text, "cold", limits=limits).execution.output
    assert len(sandboxes) == 1
