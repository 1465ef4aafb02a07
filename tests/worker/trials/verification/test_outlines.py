"""Outlines and probes without a sandbox, on this project's sources and on generated scripts and runner events."""

import ast
import builtins
import cProfile
import pstats
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.languages.java.parser import require_java_tree
from crashlab_worker.frameworks.dl4j.scripts.conventions import SCRIPT_CONVENTIONS
from crashlab_worker.runtimes.jvm.scripts.probes import add_probes
from crashlab_worker.runtimes.outlines.outline import Work
from crashlab_worker.runtimes.python.outline import analyze_script
from crashlab_worker.runtimes.python.runner import probes
from crashlab_worker.runtimes.runner_events import parse_runner_events
from crashlab_worker.trials.verification.coverage import Coverage
from crashlab_worker.trials.verification.error_attribution import ErrorAttribution
from crashlab_worker.trials.verification.error_impact import ErrorImpact
from crashlab_worker.trials.verification.script_errors import ScriptError
from crashlab_worker.trials.verification.work_verifier import WorkVerifier
from tests.fixtures.cases import PROJECT_ROOT

WORKER_DIRECTORY = PROJECT_ROOT / "worker/crashlab_worker"


def analyze_pytorch_script(script):
    return analyze_script(script, "torch", {})


@pytest.mark.parametrize(
    ("script", "work"),
    [
        ("print(torch.__version__.split('.'), torch.cuda.is_available())", Work.NONE),
        ("torch.manual_seed(0); torch.set_num_threads(1)", Work.NONE),
        ("import numpy as np\nnp.ones(2).sum()", Work.NONE),
        ("layer = torch.nn.Linear(2, 2).to('cpu')", Work.SETUP),
        ("x = torch.ones(2)\nprint(x.sum())", Work.SETUP),
        ("x = torch.ones(2)\ny = x + 1", Work.COMPUTATION),
        ("from torch.nn.functional import relu as f\nf(data)", Work.COMPUTATION),
        ("from torch import *\nmatmul(a, b)", Work.COMPUTATION),
        ("def apply(model):\n  model(data)\napply(torch.nn.ReLU())", Work.COMPUTATION),
        ("import importlib\nimportlib.import_module('torch').relu(data)", Work.COMPUTATION),
        ("x = torch.ones(2).float()\nx.relu()", Work.COMPUTATION),
        ("import torch.numpy as tnp\ntnp.matmul(a, b)", Work.COMPUTATION),
        ("torch.numpy.matmul(a, b)", Work.COMPUTATION),
        ("torch.range(0, 9)", Work.SETUP),
        ("torch.ones(2).numpy().reshape(2)", Work.SETUP),
        ("import kornia\nkornia.filters.sobel(data)", Work.COMPUTATION),
    ],
)
def test_work_is_classified_by_value_and_name(script, work):
    assert (
        max(
            statement.own_work
            for statement in analyze_pytorch_script(f"import torch\n{script}\n").outline.statements
        )
        == work
    )


@pytest.mark.parametrize(
    ("script", "runner"),
    [
        ("def test_it():\n  torch.relu(x)", "pytest"),
        ("def test_it():\n  torch.relu(x)\ntest_it()", None),
        ("def test_model(model):\n  model(x)\nif __name__ == '__main__':\n  torch.relu(x)", None),
        ("class T(unittest.TestCase):\n  def test_it(self):\n    torch.relu(x)", "unittest"),
        ("class T(unittest.TestCase):\n  def test_it(self):\n    torch.relu(x)\nunittest.main()", None),
    ],
)
def test_test_runner_is_selected_only_for_uncalled_tests(script, runner):
    assert analyze_pytorch_script(f"import torch, unittest\n{script}\n").test_runner == runner


@pytest.mark.parametrize(
    "path", sorted(WORKER_DIRECTORY.glob("frameworks/pytorch/runner/[!_]*.py")), ids=lambda path: path.name
)
def test_each_python_probe_is_inserted_at_its_statement(path):
    source = path.read_text()
    analysis, tree = analyze_pytorch_script(source), ast.parse(source)
    probes.Instrumenter(analysis.probes).instrument_tree(tree)
    compile(tree, path.name, "exec")
    text = re.sub(r"\.__setitem__\((\d+), 1\)", r"[\1]", ast.unparse(tree))
    assert [probe for probe in analysis.probes if f"{probes.FLAGS_NAME}[{2 * probe[0]}]" not in text] == []


@pytest.mark.parametrize("path", sorted(WORKER_DIRECTORY.rglob("*Task.java")), ids=lambda path: path.name)
def test_java_probes_preserve_syntax_and_line_numbers(path: Path):
    source = path.read_text()
    probed_source, _ = add_probes(source, frozenset({"Nd4j", "INDArray", "Json"}), SCRIPT_CONVENTIONS)
    assert not require_java_tree(probed_source).has_error
    assert probed_source.count("\n") == source.count("\n")


def indent_block(block):
    return "".join(f"  {line}\n" for line in block.splitlines())


BLOCKS = st.recursive(
    st.sampled_from(["torch.append(len(torch))\n", "torch.remove(1)\n", "pass\n", "return\n", "1 / 0\n"]),
    lambda child_blocks: st.one_of(
        st.builds(str.__add__, child_blocks, child_blocks),
        st.builds(
            lambda first_block, second_block: (
                f"if len(torch) % 2:\n{indent_block(first_block)}else:\n{indent_block(second_block)}"
            ),
            child_blocks,
            child_blocks,
        ),
        st.builds(
            lambda first_block, second_block: (
                f"try:\n{indent_block(first_block)}except Exception:\n{indent_block(second_block)}"
            ),
            child_blocks,
            child_blocks,
        ),
        st.builds(
            lambda first_block, second_block: (
                f"try:\n{indent_block(first_block)}finally:\n{indent_block(second_block)}"
            ),
            child_blocks,
            child_blocks,
        ),
        st.builds(lambda first_block: f"for _ in range(2):\n{indent_block(first_block)}", child_blocks),
    ),
    max_leaves=8,
)


def execute_main(code):
    namespace = {"torch": []}
    exec(code, namespace)
    try:
        namespace["main"]()
    except (ValueError, ZeroDivisionError) as error:
        return namespace["torch"], type(error), error.__traceback__.tb_next.tb_lineno
    return namespace["torch"]


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@given(BLOCKS)
def test_probes_preserve_script_behavior(block):
    source = f"def main():\n{indent_block(block)}if False: import torch\n"
    analysis = analyze_pytorch_script(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            builtins, probes.FLAGS_NAME, bytearray(2 * len(analysis.outline.statements)), raising=False
        )
        patch.setattr(builtins, probes.HANDLED_NAME, lambda statement: None, raising=False)
        probed_result = execute_main(probes.compile_with_probes(source, "repro.py", analysis.probes))
    assert probed_result == execute_main(compile(source, "repro.py", "exec"))


VALUES = st.one_of(
    st.integers(-2, 9), st.text("01", max_size=12), st.none(), st.lists(st.integers(-2, 9), max_size=2)
)
TRACEBACK = (
    'Traceback (most recent call last):\n  File "repro.py", line {}, in <module>\n    f()\nRuntimeError: x\n'
)


@given(
    st.lists(
        st.one_of(
            st.fixed_dictionaries({"coverage": st.one_of(VALUES, st.tuples(VALUES, VALUES).map(list))}),
            st.fixed_dictionaries(
                {"error": st.just("1"), "text": st.integers(0, 9).map(TRACEBACK.format) | VALUES}
            ),
            st.fixed_dictionaries(
                {"error": st.just("1"), "context": st.just("handled"), "statement": VALUES, "end": VALUES}
            ),
        )
    )
)
def test_events_that_set_no_flag_are_not_evidence_of_work(events):
    outline = analyze_pytorch_script(
        "import torch\ntry:\n  torch.relu(x)\nexcept Exception:\n  exit()\n"
    ).outline
    report = parse_runner_events(events)
    coverage = Coverage.from_flags(outline, report.coverage_flags)
    errors = [ScriptError.from_event(event, outline) for event in report.errors]
    verifier = WorkVerifier(ErrorImpact(coverage, errors, ErrorAttribution(outline, "repro.py", "torch")))
    assert verifier.find_prevented_work() or verifier.find_missing_work() or 2 in coverage.completed


@pytest.mark.parametrize(
    "create_script",
    [
        lambda count: "x = torch.relu(x)\n" * count,
        lambda count: "x = torch.ones(1)" + ".relu()" * count,
        lambda count: "def f():\n  torch.relu(x)\nf()\n" * count,
        lambda count: "x = torch.tensor([" + "1.5, " * 50 * count + "])",
    ],
    ids=["statements", "chain", "definitions", "literal"],
)
def test_outline_cost_grows_linearly_with_script_size(create_script):
    def count_calls(size):
        with cProfile.Profile() as profile:
            assert analyze_pytorch_script(f"import torch\n{create_script(size)}\n").probes
        return pstats.Stats(profile).total_calls

    assert count_calls(800) < 10 * count_calls(100)
