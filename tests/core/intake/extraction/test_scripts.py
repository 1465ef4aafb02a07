import ast
import html
import json
import textwrap

import pytest

from crashlab.intake.report_parser import read_report
from crashlab.validation.submissions import validate_submission

PYTHON = '''import torch


class Pool(torch.nn.Module):
    """Halves: the length.

    It has no weights.
    """

    def forward(self, x):
        # the fault is here
        return torch.max_pool1d(x, 2) if x.dim() < 4 else x[..., 0]


try:
    x = torch.rand(
        1, 0,
    )
except ValueError:
    x = None
for code in range(3):
    print(f"try {code}", Pool()(x))
'''
JAVA = """INDArray left = Nd4j.rand(3, 4);
/* Both are small;
   this is not about memory at all */
for (int i = 0; i < 2 && left.rank() > 1; i++)
{
    left.mmul(left.transpose())
        .sum(0);
}
"""
TRACEBACK = """Traceback (most recent call last):
  File "repro.py", line 9, in <module>
    result = pool(data)
RuntimeError: could not create a primitive
"""
MARKUP = {
    "fence": "It dies:\n```lang\nCODE```\nAny idea?",
    "tildes": "It dies:\n~~~\nCODE~~~\nAny idea?",
    "unclosed fence": "It dies:\n```\nCODE\n### Versions\nThe newest one.",
    "glued fence": "It dies: ```CODE``` Any idea?",
    "backticks": "It dies:\n`CODE`\nAny idea?",
    "plain": "It dies when I run this :\nCODEAny idea what it could be?",
    "jira": "h2. Steps\n{panel:title=Mine}\n{code:lang}CODE{code}\n{panel}\nAny idea?",
    "noformat": "It dies: {noformat}CODE{noformat}",
    "discourse": '[details="Code"]\n[code]CODE[/code]\n[/details]\n[quote="a, post:1"]\nCODE[/quote]\nSame.',
    "html": "<details><summary>Code</summary><pre><code class='x'>ESCAPED</code></pre></details>",
    "indented": "It dies:\n\nINDENTED\nAny idea?",
    "quoted": "A user wrote:\nQUOTED\nAny idea?",
}


def wrap_in_markup(markup_name, code):
    text = (
        MARKUP[markup_name]
        .replace("ESCAPED", html.escape(code))
        .replace("INDENTED", textwrap.indent(code, "    "))
    )
    return text.replace("QUOTED", textwrap.indent(code, "> ", bool)).replace("CODE", code)


def extract_script(text, attachments=None):
    report = read_report(text, attachments)
    assert report.case, report.missing
    return validate_submission(report.case, attachments).script_text


def has_same_ast(first, second):
    return ast.dump(ast.parse(first)) == ast.dump(ast.parse(second))


def format_code_blocks(*blocks):
    return "\nAnd then:\n".join(f"```\n{block}\n```" for block in blocks) + "\n"


@pytest.mark.parametrize("markup_name", MARKUP)
def test_python_is_extracted_from_any_markup(markup_name):
    assert has_same_ast(extract_script(wrap_in_markup(markup_name, PYTHON)), PYTHON)


@pytest.mark.parametrize("markup_name", MARKUP)
def test_java_is_extracted_from_any_markup(markup_name):
    assert extract_script(wrap_in_markup(markup_name, JAVA)).split() == JAVA.split()


@pytest.mark.parametrize(
    ("text", "script"),
    [
        pytest.param(
            "$ python\n>>> import torch\n>>> x = torch.ones(2)\n>>> x.sum()\ntensor(2.)\n>>> for n in (1, 2):\n"
            "...     x.topk(n)\n...\nSegmentation fault (core dumped)",
            "import torch\nx = torch.ones(2)\nx.sum()\nfor n in (1, 2):\n    x.topk(n)",
            id="REPL",
        ),
        pytest.param(
            "In [1]: import torch\n\nIn [2]: torch.ones(\n   ...:     2)\nOut[2]: tensor([1., 1.])\n",
            "import torch\ntorch.ones(2)",
            id="IPython",
        ),
        pytest.param(
            "!pip install -q torch\n%load_ext autoreload\nimport torch\n%time torch.ones(2)",
            "import torch\ntorch.ones(2)",
            id="magics",
        ),
        pytest.param(
            "x = torch.ones(1, 1, 2)\nprint F.max_pool1d(x, np.int64(2))",
            "import torch\nimport torch.nn.functional as F\nimport numpy as np\n"
            "x = torch.ones(1, 1, 2)\nprint(F.max_pool1d(x, np.int64(2)))",
            id="conventional imports",
        ),
        pytest.param(
            '$ python3 -c "import torch; torch.ones(2).mode()"\nAborted',
            "import torch; torch.ones(2).mode()",
            id="command line",
        ),
        pytest.param(
            format_code_blocks("y = double(torch.ones(2))", "import torch\ndef double(x):\n    return x * 2"),
            "import torch\ndef double(x):\n    return x * 2\ny = double(torch.ones(2))",
            id="definition comes later",
        ),
        pytest.param(
            format_code_blocks("import torch\ntorch.ones(2)", TRACEBACK, "import torch\ntorch.zeros(2)"),
            "import torch\ntorch.ones(2)",
            id="workaround is omitted",
        ),
        pytest.param(
            format_code_blocks("out = torch.mode(mine)", TRACEBACK, "import torch\ntorch.ones(0).mode()"),
            "import torch\ntorch.ones(0).mode()",
            id="a later reproducer",
        ),
        pytest.param(
            format_code_blocks("import torch\nx = torch.ones(2)", TRACEBACK, "x.mode()"),
            "import torch\nx = torch.ones(2)\nx.mode()",
            id="continues after the log",
        ),
        pytest.param(
            format_code_blocks("torch.mode(x, dim)", "import torch\ntorch.mode(torch.ones(0), 0)"),
            "import torch\ntorch.mode(torch.ones(0), 0)",
            id="call named first",
        ),
        pytest.param(
            "import torch\na = torch.ones(2)\nmodel.fit() is where mine dies\na @ a\nOutput: nothing\nKilled",
            "import torch\na = torch.ones(2)\na @ a",
            id="prose between lines",
        ),
        pytest.param(
            "import torch\ndef test_mode():\n    torch.ones(0).mode()",
            "import torch\ndef test_mode():\n    torch.ones(0).mode()\ntest_mode()",
            id="test is called",
        ),
        pytest.param("It segfaults on import:\n```\nimport torch\n```", "import torch", id="import alone"),
    ],
)
def test_script_is_assembled_from_snippets(text, script):
    assert has_same_ast(extract_script(text), script)


@pytest.mark.parametrize(
    ("text", "unbound", "expected_question"),
    [
        (format_code_blocks("import torch\nx = torch.ones(2)", "net(x, mask)"), ["net", "mask"], "`print(net)`"),
        (format_code_blocks("import torch\nmodel = model.half()\nmodel(torch.ones(1))"), ["model"], "`model`"),
        (format_code_blocks("import torch\nx = torch.ones(2)\n...\nx.mode()"), [], "does not parse at `...`"),
        (format_code_blocks("import torch\nx = torch.ones(<your size>)\nprint(1)"), [], "<your size>"),
        ("import torch\nfor n in range(2):\ntorch.ones(n)", [], "indentation"),
        (format_code_blocks("import torch\nclass A(torch.nn.Module):\n    w = torch.ones(1)"), [], "calls `A`"),
        (format_code_blocks("import torch\nprint(torch.cuda.is_available())\nprint(torch.__version__)"),
         [], "runs the model"),
        (format_code_blocks("import torch\ntorch.load('/data/run/best.pt')"), [], "`best.pt`"),
        (format_code_blocks("import torch\nfrom my_nets import A\nA()(torch.ones(1))"), [], "`my_nets.py`"),
        (format_code_blocks("import sys, torch\ntorch.ones(int(sys.argv[1]))"), [], "command-line"),
        ("In the forward pass:\n" + format_code_blocks("m = nn.Sequential(nn.ReLU())"), [], "runs the model"),
        pytest.param("Nd4j.ones(1);\nint x = 1 + " + "<!--" * 15_000, [], "does not parse", id="parser timeout"),
        (format_code_blocks("m = tf.keras.Sequential()", "Epoch 1/5\nAborted (core dumped)"), [], "fit()"),
        ("graph\n  .addLayer(label(block), new DenseLayer.Builder().nOut(WIDTH).build(), in)\n  .build();",
         ["graph", "label()", "block", "WIDTH", "in"], "`label()`"),
        ("Nd4j.ones(2);\nfor (int i = 0; i < 2; i++) {\n  Nd4j.zeros(", [], "does not parse"),
    ],
)  # fmt: skip
def test_incomplete_code_yields_no_case(text, unbound, expected_question):
    report = read_report(text)
    assert report.case is None
    assert report.code
    assert report.unbound == unbound
    assert expected_question in report.missing[0]


def test_traceback_source_lines_are_not_extracted():
    report = read_report("PyTorch fails:\n" + TRACEBACK)
    assert (report.case, report.code) == (None, None)


def test_code_without_crash_yields_case():
    report = read_report("Is torch 2.5.1 slow here?\n```\ntorch.ones(2).sum()\n```")
    assert (report.signature, report.case["version"], report.missing) == (None, "2.5.1", [])


def test_packages_use_distribution_names_and_listed_versions():
    code = "import os, cv2, torch, einops\nfrom sklearn import svm\nimport torchvision\ntorch.ones(1)"
    pins = {"requirements.txt": b"torch==2.1.0\ntorchvision==0.16.0+cu118\nscikit_learn==1.3.2\n"}
    case = read_report(format_code_blocks(code), pins).case
    assert case["version"] == "2.1.0"
    assert case["packages"] == [
        "opencv-python-headless",
        "einops",
        "scikit-learn==1.3.2",
        "torchvision==0.16.0",
    ]


def test_removed_stdlib_module_is_not_a_package():
    code = "import imp, pipes, torch\nfrom distutils.version import LooseVersion\ntorch.ones(1)"
    assert "packages" not in read_report(format_code_blocks(code)).case


def test_lazy_imports_are_preserved_and_resolved_to_packages():
    code = "lazy import einops\nlazy from torch import nn\nprint(nn.ReLU(), einops)"
    case = read_report(format_code_blocks(code)).case
    assert (case["framework"], case["packages"]) == ("pytorch", ["einops"])
    assert extract_script(code).strip() == code


def test_file_written_by_script_is_not_requested():
    code = 'path = "m.onnx"\ntorch.onnx.export(\n  nn.ReLU(),\n  torch.ones(1),\n  path)\nort.InferenceSession(path)'
    case = read_report(format_code_blocks(code)).case
    assert (case["framework"], case["packages"]) == ("onnxruntime", ["torch"])


def test_path_is_rewritten_to_attachment_name():
    script = extract_script("ort.InferenceSession('/home/me/Net.onnx')", {"net.onnx": b"\x08\x07"})
    assert "InferenceSession('net.onnx')" in script


def test_attached_script_includes_imported_module():
    files = {
        "run.py": b"from model import go\ngo()\n",
        "model.py.txt": b"import torch\ngo = lambda: torch.ones(1)",
    }
    case = read_report("Both files are attached.", files).case
    assert case["script"] == "run.py"
    assert list(case["files"]) == ["model.py"]
    assert "packages" not in case


def test_code_cells_are_extracted_from_attached_notebook():
    cells = [
        {"cell_type": "markdown", "source": ["torch.zeros(9)"]},
        {"cell_type": "code", "source": ["!pip install torch\n", "import torch"]},
        {"cell_type": "code", "source": ["torch.ones(1)"]},
    ]
    script = extract_script("Attached.", {"bug.ipynb": json.dumps({"cells": cells}).encode()})
    assert has_same_ast(script, "import torch\ntorch.ones(1)")


def test_case_includes_reported_steps_limits_device_and_env():
    text = "$ OMP_NUM_THREADS=4 HOME=x python a.py\n" + format_code_blocks(
        "torch.ones(1).cuda()", "step 7, loss 0.1"
    )
    case = read_report(text + "docker run --memory 2g").case
    assert (case["steps"], case["device"], case["limits"]) == (8, "cuda", {"memory": 2**31})
    assert case["env"] == {"OMP_NUM_THREADS": "4"}


def test_java_class_is_preserved_and_packages_come_from_build_file():
    code = textwrap.dedent("""\
        package com.mine;
        import com.google.guava.Lists;
        public class Repro {
            private static final int SIZE = 3;
            public static void main(String[] args) throws Exception {
                try (MemoryWorkspace space = open()) {
                    java.util.List.of(1).forEach(n -> log.info("{}", Nd4j.ones(SIZE, n).data().length));
                } catch (RuntimeException e) { e.printStackTrace(); }
            }
            static MemoryWorkspace open() { return Stream.of(1).map(Repro::none).findAny().get(); }
        }""")
    report = read_report(format_code_blocks(code, "implementation 'com.google.guava:guava:31.1-jre'"))
    script = report.case["files"]["Repro.java"]
    assert script.startswith("import com.google.guava.Lists;\n\npublic class Repro {")
    assert 'MessageFormat.format("{0}{1}{2}{3}{4}{5}", "{}", Nd4j.ones(SIZE, n)' in script
    assert report.case["packages"] == ["com.google.guava:guava:31.1-jre"]


@pytest.mark.parametrize(
    ("code", "script"),
    [
        ("Nd4j.ones(0).sum()", "Nd4j.ones(0).sum();\n"),
        ("void go() { Nd4j.ones(0); }", "void go() { Nd4j.ones(0); }\n"),
    ],
)
def test_single_java_call_or_method_is_a_script(code, script):
    assert extract_script(format_code_blocks(code)) == script


def test_string_literals_in_valid_python_are_unchanged():
    code = (
        'import torch\nnote = """\n> 12:00:00 `it\N{RIGHT SINGLE QUOTATION MARK}s`\n%d\n"""\ntorch.ones(1)\n'
    )
    assert extract_script(format_code_blocks(code)) == code


@pytest.mark.parametrize(
    ("output", "expected_calls"), [("", ["net.init()"]), ("java.lang.NullPointerException", [])]
)
def test_init_call_is_added_unless_report_shows_uninitialized_error(output, expected_calls):
    code = "ComputationGraph net = new ComputationGraph(null);\nnet.output(Nd4j.ones(1));"
    report = read_report(format_code_blocks(code) + output)
    assert [inference.value for inference in report.inferred if inference.field == "script"] == expected_calls
    assert ("(null); net.init();\n" in report.case["files"]["Repro.java"]) == bool(expected_calls)


def test_independent_java_snippets_get_separate_scopes():
    script = extract_script(format_code_blocks("INDArray x = Nd4j.ones(1);", "INDArray x = Nd4j.ones(0);"))
    assert script == "{\nINDArray x = Nd4j.ones(1);\n}\n{\nINDArray x = Nd4j.ones(0);\n}\n"


@pytest.mark.parametrize("helper", ["", "static int size() { return 1; }\n"])
def test_java_redeclaration_becomes_assignment(helper):
    first = f"{helper}INDArray weights = Nd4j.ones(1);\nint[] shape = {{1}};\nINDArray x = Nd4j.ones(shape);"
    second = "int[] shape = {0};\nINDArray x = Nd4j.ones(shape);\nweights.mmul(x);"
    expected_assignments = "shape = new int[] {0};\nx = Nd4j.ones(shape);\nweights.mmul(x);"
    assert extract_script(format_code_blocks(first, second)) == f"{first}\n\n{expected_assignments}\n"


def test_duplicate_java_class_yields_no_case():
    class_template = "public class A {{ public static void main(String[] args) {{ Nd4j.ones({}); }} }}"
    report = read_report(format_code_blocks(class_template.format(1), class_template.format(0)))
    assert report.case is None
    assert report.missing[0].startswith("Only the form of `A` that fails")


def test_every_uncalled_test_function_is_called():
    code = "import torch\ndef test_small():\n    torch.ones(1)\ndef test_empty():\n    torch.ones(0)"
    assert has_same_ast(extract_script(format_code_blocks(code)), f"{code}\ntest_small()\ntest_empty()")
