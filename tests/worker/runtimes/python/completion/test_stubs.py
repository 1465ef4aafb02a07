"""Tests the scripts that `StubCompleter` generates, without running them."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashlab.domain.case import Case
from crashlab.domain.facts import (
    CaseDraft,
    CountFact,
    OperationFact,
    ReportFacts,
    ScalarFact,
    ShapeFact,
    StackFrame,
    StackTrace,
)
from crashlab.domain.signature import Signature
from crashlab.domain.submission import Submission
from crashlab.languages.python.names import analyze_names
from crashlab_worker.frameworks.registry import list_adapters
from crashlab_worker.runtimes.completion import Candidate, Failure
from crashlab_worker.runtimes.python.completion.repetition import Repetition, RepetitionStage
from crashlab_worker.runtimes.python.completion.stubs.completer import StubCompleter
from crashlab_worker.runtimes.python.completion.stubs.mismatches import find_mismatches
from crashlab_worker.runtimes.python.completion.stubs.tensor_repairs import list_extents

FRAMEWORKS = ("pytorch", "tensorflow", "jax", "onnxruntime")
NO_FACTS = ReportFacts()
PASS = Failure(outcome="passed")


def build_submission(code, framework="pytorch"):
    return Submission(Case(framework=framework, script="repro.py"), {"repro.py": code.encode()})


def complete_code(code, framework="pytorch", facts=NO_FACTS, **gaps):
    """Return the completer for `code` and its first candidate."""
    draft = CaseDraft(build_submission(code, framework), unbound=analyze_names(code).required, **gaps)
    completer = StubCompleter(draft, facts, list_adapters(framework)[0].list_stub_toolkits())
    return completer, next(completer.list_candidates())


def get_values(candidate):
    return {stub.name: stub.value for stub in candidate.stubs}


def build_failure(candidate, message, error_type="RuntimeError"):
    """Return a failure at the last line of the script of `candidate`."""
    line = len(candidate.submission.script_text.rstrip().split("\n"))
    return Failure(outcome="crashed", error_type=error_type, message=message, script_lines=(line,))


def repair_candidate(completer, candidate, message, error_type="RuntimeError"):
    return next(completer.list_repairs(candidate, build_failure(candidate, message, error_type)))


def test_complete_code_is_unchanged():
    code = "import torch\nprint(torch.ones(2).sum())\n"
    completer, candidate = complete_code(code)
    assert (candidate.submission.script_text, candidate.stubs) == (code, ())
    assert list(completer.list_alternatives(candidate)) == []


@pytest.mark.parametrize(
    ("framework", "code", "name", "expected_text"),
    [
        ("pytorch", "nn.Conv2d(5, 8, k)(sample)", "sample", "(4, 5, 32, 32)"),
        ("pytorch", "nn.Conv2d(5, 8, k)(sample)", "k", "3"),
        ("pytorch", "conv = nn.Conv1d(args.planes, 8, 3).to(device)\nconv(x)", "x", "(4, 2, 32)"),
        ("pytorch", "nn.Sequential(nn.Dropout(), nn.Embedding(9, 4))(batch)", "batch", "torch.int64"),
        ("pytorch", "conv = nn.Conv2d(7, 1, 3)\nself.conv(x)", "x", "(4, 7, 32, 32)"),
        ("pytorch", "conv = nn.Conv2d(7, 1, 3)\nself.conv(x)", "self.conv", "conv"),
        ("pytorch", "n, c, d, h, w = volume.shape", "volume", "(4, 3, 32, 32, 32)"),
        ("pytorch", "for a, b in loader:\n    F.cross_entropy(a, b)", "b (from loader)", "(4,)"),
        ("pytorch", "for b in DataLoader(data):\n    nn.Linear(6, 1)(b['x'])", "x (from data)", "((6,))"),
        ("pytorch", "torch.zeros(cfg['seq_len'])", "cfg['seq_len']", "12"),
        ("pytorch", "net = nn.Linear(2, 2)\noptimizer.step()", "optimizer", "net.parameters()"),
        ("pytorch", "torch.jit.trace(net, torch.rand(1, 9))", "net", "shape (1, 9)"),
        ("pytorch", "log_probs.exp()", "log_probs", "torch.empty"),
        ("pytorch", "writer.add_scalar('a', 1)", "writer", "MagicMock"),
        ("pytorch", "class Net(Base):\n    def forward(self): pass\nNet()()", "Base", "torch.nn.Module"),
        ("pytorch", "Path('a').touch()", "Path", "from pathlib import Path"),
        ("tensorflow", "m = Sequential([Dense(3, input_shape=(7,))])\nm.fit(x, y)", "x", "(4, 7)"),
        ("tensorflow", "m = Sequential([Dense(3, input_shape=(7,))])\nm.fit(x, y)", "y", "(4, 3)"),
        ("tensorflow", "Model(source, Dense(2)(source))", "source", "Input((16,))"),
        ("jax", "jax.random.normal(key, (2,))", "key", "PRNGKey"),
        ("onnxruntime", "session.run(None, feed)", "feed", "create_feed(session)"),
    ],
)
def test_value_is_inferred_from_usage(framework, code, name, expected_text):
    imports = "from a import nn, F, torch, jax, DataLoader, Sequential, Dense, Model\n"
    assert expected_text in get_values(complete_code(imports + code, framework)[1])[name]


def test_stated_shape_is_neither_varied_nor_repaired():
    facts = ReportFacts(shapes=(ShapeFact((5, 7), "x is 5 by 7", name="x", dtype="float16"),))
    completer, candidate = complete_code("import torch\ntorch.mm(x, torch.ones(9, 2))\n", facts=facts)
    failure = build_failure(candidate, "mat1 and mat2 shapes cannot be multiplied (5x7 and 9x2)")
    for variant in (
        candidate,
        *completer.list_alternatives(candidate),
        *completer.list_repairs(candidate, failure),
    ):
        assert "(5, 7)" in get_values(variant)["x"]
        assert "float16" in get_values(variant)["x"]
    assert completer.find_faulty_stub(candidate, failure) is None


def test_stated_sample_shape_gets_the_stated_batch_size():
    shapes, scalars = (ShapeFact((3, 9, 9), "3x9x9", role="input"),), (ScalarFact("batch_size", 5, ""),)
    facts = ReportFacts(shapes=shapes, scalars=scalars, worker_count=CountFact(2, ""))
    _, candidate = complete_code("for batch in loader:\n    batch.sum()\n", facts=facts)
    assert "(5, 3, 9, 9)" in candidate.submission.script_text
    assert "num_workers=2" in candidate.submission.script_text


def test_attribute_has_the_value_that_the_prose_states():
    _, candidate = complete_code("print(cfg.blank)\n", facts=ReportFacts(text="`cfg.blank` is 0."))
    assert get_values(candidate) == {"cfg.blank": "0"}


def test_first_alternative_changes_sizes_scalars_and_seed():
    completer, candidate = complete_code("import torch\ntorch.max_pool1d(x, kernel_size) // counts.long()\n")
    alternative = next(completer.list_alternatives(candidate))
    assert alternative.submission.case.seed != candidate.submission.case.seed
    assert all(value != get_values(alternative)[name] for name, value in get_values(candidate).items())


def test_model_follows_the_prose_and_other_architectures_are_alternatives():
    facts = ReportFacts(text="It is an LSTM with a Dense head.")
    completer, candidate = complete_code("import torch\ntorch.jit.script(net)\n", facts=facts)
    architectures = [get_values(other)["net"].split()[2] for other in completer.list_alternatives(candidate)]
    assert architectures == ["recurrent", "dense", "convolutional", "attention"]


def test_printed_layers_are_rebuilt_from_literals_only():
    layers = (
        OperationFact("Conv2d", "", "summary", ("3", "5", "exit()"), {"kernel_size": "(1, 1)"}),
        OperationFact("Float", "", "summary", ("2",)),
    )
    _, candidate = complete_code(
        "import torch\ntorch.jit.script(net)\n", facts=ReportFacts(operations=layers)
    )
    assert "Sequential(\n            torch.nn.Conv2d(3, 5, kernel_size=(1, 1)),\n        )" in (
        candidate.submission.script_text
    )


@pytest.mark.parametrize(
    ("framework", "message", "expected_text"),
    [
        ("pytorch", "mat1 and mat2 shapes cannot be multiplied (4x16 and 9x2)", "(4, 9)"),
        ("pytorch", "expected 4D input (got 2D input)", "(4, 3, 32, 32)"),
        ("pytorch", "mat1 and mat2 must have the same dtype, but got Float and Double", "float64"),
        ("pytorch", "shape '[-1, 28, 28]' is invalid for input of size 64", "(4, 784)"),
        ("pytorch", "element 0 of tensors does not require grad", "requires_grad_"),
        ("tensorflow", "expected shape=(None, 5, 6), found shape=(4, 16)", "(4, 5, 6)"),
        ("tensorflow", "was expected to be a int32 tensor but is a float tensor", "int32"),
        ("jax", "add got incompatible shapes for broadcasting: (4, 16), (4, 7).", "(4, 7)"),
        ("onnxruntime", "Invalid rank for input: x Got: 2 Expected: 3", "(4, 12, 16)"),
    ],
)
def test_mismatch_is_repaired_and_attributed_to_the_stub(framework, message, expected_text):
    completer, candidate = complete_code("import library\nlibrary.compute(x)\n", framework)
    assert expected_text in get_values(repair_candidate(completer, candidate, message))["x"]
    assert completer.find_faulty_stub(candidate, build_failure(candidate, message)).name == "x"


def test_mismatch_with_the_reported_numbers_is_not_attributed_to_the_stub():
    message = "mat1 and mat2 shapes cannot be multiplied (4x16 and 9x2)"
    completer, candidate = complete_code(
        "import library\nlibrary.compute(x)\n", facts=ReportFacts(text=message)
    )
    assert completer.find_faulty_stub(candidate, build_failure(candidate, message)) is None


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_mismatch_patterns_compile(framework):
    toolkit = list_adapters(framework)[0].list_stub_toolkits()[0]
    assert list(find_mismatches("", toolkit.mismatch_patterns)) == []


@pytest.mark.parametrize(
    ("expected", "actual", "extent"), [(256, 400, 28), (9216, 12544, 28), (64 * 56 * 56, 64 * 8 * 8, 224)]
)
def test_extent_is_solved_from_a_flattened_size(expected, actual, extent):
    assert list_extents(32, 2, expected, actual)[0] == extent


def test_missing_attribute_and_key_are_added():
    completer, candidate = complete_code("import library\nlibrary.run(args, cfg['a'], *load())\n")
    for message, error_type, name in (
        ("'types.SimpleNamespace' object has no attribute 'lr'", "AttributeError", "args.lr"),
        ("'depth'", "KeyError", "cfg['depth']"),
    ):
        assert name in get_values(repair_candidate(completer, candidate, message, error_type))


def test_failing_output_statement_is_dropped_unless_the_stack_quotes_it():
    code = "import torch\ntorch.save(torch.int8, 'a/b')\n"
    failure = Failure(outcome="could_not_run", error_type="RuntimeError", script_lines=(2,))
    completer, candidate = complete_code(code)
    assert "pass  # torch.save" in next(completer.list_repairs(candidate, failure)).submission.script_text
    stack = StackTrace("python", (StackFrame("a.py", 2, "<module>", code.split("\n")[1]),))
    completer, candidate = complete_code(code, facts=ReportFacts(stacks=(stack,)))
    assert list(completer.list_repairs(candidate, failure)) == []


def test_output_statement_that_computes_is_not_dropped():
    completer, candidate = complete_code("import torch\nprint(torch.ones(1).inverse())\n")
    assert list(completer.list_repairs(candidate, build_failure(candidate, "unrecognized"))) == []


def test_function_is_called_as_the_stack_shows():
    stack = StackTrace("python", (StackFrame("a.py", 9, "<module>", "out = scale(batch, factor=7)"),))
    code = "def scale(values, factor=1):\n    return values.sum() * factor\n"
    _, candidate = complete_code(code, facts=ReportFacts(stacks=(stack,)), uncalled_definitions=("scale",))
    assert "result = scale(batch, factor=7)  # added call" in candidate.submission.script_text


def test_bare_methods_get_a_class_and_its_attributes():
    code = "def forward(self, x):\n    return self.pool(x) * self.gain\n"
    _, candidate = complete_code(code, uncalled_definitions=("forward",))
    assert {"ReportedModel.pool", "ReportedModel.gain", "x"} <= get_values(candidate).keys()


def test_sizes_grow_only_for_out_of_memory_report():
    code = "import torch\ntorch.cdist(x, x)\n"
    completer, candidate = complete_code(code)
    assert list(completer.list_scaled(candidate, PASS)) == []
    completer, candidate = complete_code(code, facts=ReportFacts(allocation_bytes=CountFact(2**34, "")))
    assert "(1024, 16)" in get_values(next(completer.list_scaled(candidate, PASS)))["x"]


def test_size_is_solved_from_a_failed_allocation():
    facts = ReportFacts(allocation_bytes=CountFact(20_001**2 * 4, ""))
    completer, candidate = complete_code("import torch\ntorch.cdist(x, x)\n", facts=facts)
    scaled_candidate = next(completer.list_scaled(candidate, PASS))
    signature = Signature(kind="host_oom", title="", fingerprint="", requested_bytes=1024**2 * 4)
    repaired_candidate = next(
        completer.list_repairs(scaled_candidate, Failure(outcome="crashed", signature=signature))
    )
    assert "(20001, 16)" in get_values(repaired_candidate)["x"]


def test_last_computation_is_repeated_on_the_reported_threads():
    stage = RepetitionStage(ReportFacts(thread_count=CountFact(3, "")))
    base = Candidate(build_submission("calls = []\ntotal = calls.append(1)\nprint(total)\n"))
    [state] = stage.list_scaled(base, Repetition(), PASS)
    namespace = {}
    exec(stage.apply_state(base, state).submission.script_text, namespace)
    assert len(namespace["calls"]) == 3 * state.count
    assert list(RepetitionStage(NO_FACTS).list_scaled(base, Repetition(), PASS)) == []


NAMES = st.sampled_from(["x", "model", "args", "loader", "self", "load", "optimizer", "shape", "logger"])
EXPRESSIONS = st.recursive(
    NAMES,
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "{}({})",
                "{}.size[{}]",
                "{}['a'].to({})",
                "({} + {})",
                "next({}).fit({})",
                "{}(*{})",
                "[{}, {}][0]",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=5,
)
STATEMENTS = st.builds(
    str.format,
    st.sampled_from(
        ["{}", "a, b = {}", "for a in {}:\n    a.step()", "with {}:\n    pass", "def f(c):\n    return {}"]
    ),
    EXPRESSIONS,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(STATEMENTS, min_size=1, max_size=4), st.sampled_from(FRAMEWORKS))
def test_completion_defines_every_name_and_keeps_every_line(statements, framework):
    code = "\n".join(statements) + "\n"
    completer, candidate = complete_code(code, framework)
    failure = build_failure(candidate, "unrecognized")
    for variant in (
        candidate,
        *completer.list_alternatives(candidate),
        *completer.list_repairs(candidate, failure),
    ):
        script = variant.submission.script_text
        ast.parse(script, feature_version=(3, 7))
        assert analyze_names(script).required == ()
        assert set(code.split("\n")) <= {*script.split("\n"), ""}


def test_failure_in_stub_definition_is_attributed_to_the_stub():
    completer, candidate = complete_code("import torch\ntorch.relu(x)\n")
    lines = candidate.submission.script_text.split("\n")
    stub_line, reporter_line = (
        next(number for number, line in enumerate(lines, 1) if line.startswith(prefix))
        for prefix in ("x = ", "torch.relu")
    )
    assert (
        completer.find_faulty_stub(candidate, Failure(outcome="crashed", script_lines=(stub_line,))).name
        == "x"
    )
    called_failure = Failure(outcome="crashed", script_lines=(stub_line, reporter_line))
    assert completer.find_faulty_stub(candidate, called_failure) is None


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("assert torch.int8", True),
        ("torch.testing.assert_close(1, 2)", True),
        ("torch.save(1, 'a/b')", False),
    ],
)
def test_dropped_assertion_is_marked(statement, expected):
    completer, candidate = complete_code(f"import torch\n{statement}\n")
    failure = Failure(outcome="could_not_run", error_type="AssertionError", script_lines=(2,))
    (stub,) = next(completer.list_repairs(candidate, failure)).stubs
    assert stub.skips_failed_assertion is expected
