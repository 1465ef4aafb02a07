"""Evidence of work, error attribution, and crashes in futures and child processes, for Java scripts."""

import pytest

from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import get_adapter
from tests.fixtures.outcomes import assert_outcome

DL4J = {"framework": "dl4j", "version": "1.0.0-M2.1"}
WORK = "Nd4j.ones(2, 2).mmul(Nd4j.ones(2, 2));"
BAD_OP = 'Nd4j.exec(DynamicCustomOp.builder("matmul").addInputs(Nd4j.rand(2, 3), Nd4j.rand(4, 4)).build());'
MISSING_FILE = 'new FileInputStream("model.zip");'
POOL = "ExecutorService pool = Executors.newFixedThreadPool(1);\n"
JUNIT = "import org.junit.*;\nimport static org.junit.Assert.*;\npublic class T {\n"
OP_ERROR = "native_op_error"
ARRAY = "INDArray a = Nd4j.ones(2, 2);\n"
STREAM = f"{ARRAY}java.util.stream.IntStream.range(0, 2)"
STAGES = ".thenApply(x -> x.mmul(a)).exceptionally(e -> null).join();"

SCRIPTS = {
    "fallback": (f"try {{ {MISSING_FILE} {WORK} }} catch (Exception e) {{ {WORK} }}", "passed"),
    "optional file": (f"try {{ {MISSING_FILE} }} catch (Exception e) {{ }}\n{WORK}", "passed"),
    "untaken branch": (f"if (args.length > 0) {BAD_OP} else if (args.length == 0) {WORK}", "passed"),
    "exit after work": (f"{WORK}\nSystem.exit(0);", "passed"),
    "labels and switches": (
        f"outer: for (int i = 0; i < 2; i++) switch (i) {{ case 0: continue outer; default: {WORK} }}",
        "passed",
    ),
    "future that passes": (f"{POOL}pool.submit(() -> {{ {WORK} }}).get();\npool.shutdown();", "passed"),
    "recovered stage": (
        f"CompletableFuture.runAsync(() -> {{ {BAD_OP} }}).exceptionally(e -> {{ {WORK} return null; }}).join();",
        "passed",
    ),
    "unconsumed stream": (f"{STREAM}.mapToObj(i -> a.mmul(a));", "call at line 2"),
    "consumed stream": (f"{STREAM}.forEach(i -> a.mmul(a));", "passed"),
    "skipped stage": (
        f"{ARRAY}{WORK}\nCompletableFuture.supplyAsync(() -> Nd4j.ones(args[0].length())){STAGES}",
        "line 3 received no input",
    ),
    "completed stage": (f"{ARRAY}CompletableFuture.supplyAsync(() -> Nd4j.ones(2, 2)){STAGES}", "passed"),
    "empty loop": (f"{WORK}\nfor (String name : args) {WORK}", "line 2 received no input"),
    "interrupted worker": (
        f"Thread t = new Thread(() -> {{ try {{ while (true) {{ {WORK} Thread.sleep(20); }} }} "
        "catch (InterruptedException e) { } });\nt.start(); t.interrupt(); t.join();",
        "passed",
    ),
    "no work": ("System.out.println(Nd4j.getBackend());", "no framework computation"),
    "guarded": (f"INDArray a = Nd4j.ones(2);\nif (args.length > 0) {{ {WORK} }}", "call at line 2"),
    "swallowed": (
        f"{WORK}\ntry {{ {MISSING_FILE} {WORK} }} catch (Exception e) {{ }}",
        "line 2 raised java.io",
    ),
    "exit": (f"{WORK}\nif (args.length == 0) System.exit(0);\n{WORK}", "exited early at line 2"),
    "return": (f"{WORK}\nif (args.length == 0) return;\n{WORK}", "exited early at line 2"),
    "argument": (f"{WORK}\nNd4j.ones(Integer.parseInt(args[0]));", "line 2 raised java.lang.ArrayIndex"),
    "script error": (f'{WORK}\nthrow new IllegalStateException("wrong");', "not the framework's"),
    "exit status": (f"{WORK}\nSystem.exit(3);", "exit 3 at line 2"),
    "script error in a future": (
        f"{WORK}\n{POOL}pool.submit(() -> {{ String name = args[0]; {WORK} }});\npool.shutdown();",
        "line 3 raised java.lang.ArrayIndex",
    ),
    "op error": (BAD_OP, OP_ERROR),
    "wrapped": (f'try {{ {BAD_OP} }} catch (Exception e) {{ throw new Error("failed", e); }}', OP_ERROR),
    "unread future": (f"{POOL}pool.submit(() -> {{ {BAD_OP} }});\npool.shutdown();", OP_ERROR),
    "unread stage": (
        f"CompletableFuture<Void> f = CompletableFuture.runAsync(() -> {{ {BAD_OP} }});\n"
        "while (!f.isDone()) Thread.sleep(10);",
        OP_ERROR,
    ),
    "blocked on a future": (
        f"{POOL}pool.submit(() -> {{ {BAD_OP} }});\nnew CountDownLatch(1).await();",
        OP_ERROR,
    ),
    "child": ('new ProcessBuilder("sh", "-c", "kill -SEGV $$").start().waitFor();', "access_violation"),
    "test": (f"{JUNIT}@Test public void t() {{ {BAD_OP} }} }}", OP_ERROR),
    "ignored test": (
        f"{JUNIT}@Test public void a() {{ {WORK} }}\n@Ignore @Test public void b() {{ {BAD_OP} }} }}",
        "the test b at line 5 did not run",
    ),
    "failed assumption": (
        f"{JUNIT}@Test public void t() {{ Assume.assumeTrue(false); {WORK} }} }}",
        "line 4 raised",
    ),
    "expected by a test": (
        f"{JUNIT}@Test(expected = Exception.class) public void t() {{ {BAD_OP} }} }}",
        "passed",
    ),
    "assertThrows": (
        f"{JUNIT}@Test public void t() {{ assertThrows(Exception.class, () -> {{ {BAD_OP} }}); }} }}",
        "passed",
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_script_outcome_depends_on_executed_work_and_errors(run_script, name):
    text, expected = SCRIPTS[name]
    assert_outcome(run_script(DL4J, text), expected)


def test_exported_program_has_no_probes(run_script):
    launch_spec = run_script(DL4J, WORK).launch_spec
    submission = validate_submission({**DL4J, "script": f"{WORK}\n"})
    program = get_adapter(submission.case).export_program(submission, launch_spec)
    assert WORK in program.files[program.main_file]
    assert "crashlab" not in program.files[program.main_file]
