import json

import pytest

from crashlab.cases.case_loader import load_file, load_path
from crashlab.cases.resolution import parse_submission_report, resolve_case
from crashlab.intake.report_parser import read_report
from crashlab.intake.snippets.python_imports import find_distribution
from crashlab.primitives.errors import InvalidInputError
from crashlab.validation.submissions import validate_submission
from crashlab_cli.commands.shared.input_files import read_attachments


def resolve_submission(submission):
    return resolve_case(submission, parse_submission_report(submission)).submission


def extract_script(text, attachments=None):
    report = read_report(text, attachments)
    assert report.case, report.missing
    return validate_submission(report.case, attachments).script_text


NOTEBOOK = {
    "nbformat": 4,
    "cells": [
        {"cell_type": "markdown", "source": ["The kernel dies"]},
        {"cell_type": "code", "source": ["!pip install torch==2.5.1\n", "%matplotlib inline"]},
        {"cell_type": "code", "source": "%%bash\nls -l"},
        {"cell_type": "code", "source": ["import torch\n", "x = torch.ones(0)"],
         "outputs": [{"output_type": "stream", "text": ["ValueError: handled\n"]}]},
        {"cell_type": "code", "source": ["%time x.mode()"]},
    ],
}  # fmt: skip
NOTEBOOK_BYTES = json.dumps(NOTEBOOK).encode()
NOTEBOOK_WORDS = ["import", "torch", "x", "=", "torch.ones(0)", "x.mode()"]


@pytest.mark.parametrize(
    "load_submission",
    [
        lambda: load_file("bug.ipynb", NOTEBOOK_BYTES, {}, {}),
        lambda: load_file("stdin", NOTEBOOK_BYTES, {}, {}),
        lambda: load_file("bug.ipynb", NOTEBOOK_BYTES, {"report": "a.txt"}, {"a.txt": b"It segfaults."}),
        lambda: validate_submission(NOTEBOOK),
        lambda: validate_submission({"report": "report.txt"}, {"report.txt": NOTEBOOK_BYTES}),
        lambda: validate_submission({"script": "a.ipynb", "version": "2.5.1"}, {"a.ipynb": NOTEBOOK_BYTES}),
    ],
    ids=["source", "stdin", "with a report", "JSON body", "text body", "script field"],
)
def test_notebook_runs_its_code_cells_on_its_release(load_submission):
    submission = resolve_submission(load_submission())
    assert (submission.script_text.split(), submission.case.version) == (NOTEBOOK_WORDS, "2.5.1")


@pytest.mark.parametrize(
    ("content", "message"), [(b'{"cells": [', "not valid JSON"), (b"{}", "no list of cells")]
)
def test_malformed_notebook_is_rejected(content, message):
    with pytest.raises(InvalidInputError, match=message):
        load_file("bug.ipynb", content, {}, {})


PROJECT_FILES = {
    "build.gradle": "implementation 'org.nd4j:nd4j-native-platform:1.0.0-M2.1'",
    "src/main/java/com/acme/Main.java": (
        "package com.acme;\nimport java.util.List; import com.acme.data.Data;\n"
        "import static com.acme.data.Data.SIZE;\n"
        "public class Main { public static void main(String[] x) { com.acme.data.Data.make(SIZE).sum(); } }"
    ),
    "src/main/java/com/acme/data/Data.java": (
        "package com.acme.data;\npublic class Data { public static final int SIZE = 4;\n"
        "public static INDArray make(int size) { return Nd4j.rand(size, size); } }"
    ),
    "src/main/java/com/acme/Unused.java": "package com.acme;\nclass Unused { Object value = missing; }",
    "build/generated/Main.java": "class Main { }",
}


@pytest.mark.parametrize("is_source", [True, False])
def test_project_directory_is_merged_into_one_script(tmp_path, is_source):
    for name, text in PROJECT_FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    submission = resolve_submission(
        load_path(tmp_path, {}, {})
        if is_source
        else load_file("report.txt", b"It dies with SIGSEGV.", {}, read_attachments([str(tmp_path)]))
    )
    script = submission.script_text
    assert submission.case.version == "1.0.0-M2.1"
    assert script.startswith("package project;\nimport java.util.List;\nimport static project.Data.SIZE;\n")
    assert "{ Data.make(SIZE).sum(); }" in script
    assert "class Data" in script
    assert "Unused" not in script


@pytest.mark.parametrize(("old", "new"), [("\n", "\r"), (" ", "\N{NO-BREAK SPACE}")])
def test_whitespace_of_attached_source_is_normalized(old, new):
    code = "import java.util.List;\nclass A { public static void main(String[] x) { Nd4j.ones(1); } }\n"
    assert extract_script("Attached.", {"A.java": code.replace(old, new).encode()}).split() == code.split()


def test_project_runs_the_main_class_in_the_stack():
    template = "package a;\nclass {} {{ public static void main(String[] x) {{ Nd4j.ones(1); }} }}"
    files = {f"{name}.java": template.format(name).encode() for name in ("First", "Second")}
    script = extract_script("java.lang.IllegalStateException\n\tat a.Second.main(Second.java:2)", files)
    assert "Second" in script
    assert "First" not in script


@pytest.mark.parametrize(
    ("header", "expected_import"),
    [
        ("", "import static org.junit.Assert.assertEquals;"),
        ("import static org.junit.Assert.assertEquals;\n", "import static org.junit.Assert.assertEquals;"),
        (
            "import org.junit.jupiter.api.Test;\n",
            "import static org.junit.jupiter.api.Assertions.assertEquals;",
        ),
    ],
)
def test_junit_assertion_is_imported_once(header, expected_import):
    script = extract_script(
        f"{header}@Test\npublic void sums() {{\n    assertEquals(1, Nd4j.ones(1).rank());\n}}"
    )
    assert script.count("import static") == script.count(expected_import) == 1


@pytest.mark.parametrize(
    "boilerplate",
    [
        '1. TF 1.0: `python -c "import tensorflow as tf; print(tf.GIT_VERSION, tf.VERSION)"`',
        "### Platform\n\nOther / Unknown",
        "Output:\n```\nloss = 0.5\nstep(done)\n```",
        "It prints\n```\nNamespace(size=2)\n```",
        "```\nRuntimeError:\n  y = torch.mul(x1, y3)\n      ~~~~~~~~~ <--- HERE\n  z = torch.cat(y)\n```",
        "```\n    def load(view):\n>       return torch.frombuffer(view)\nE       ValueError: empty\n```",
    ],
)
def test_boilerplate_and_output_are_not_code(boilerplate):
    code = "import tensorflow as tf\ntf.ones(2)\n"
    assert extract_script(f"```\n{code}```\n{boilerplate}") == code


@pytest.mark.parametrize(
    ("text", "expected_lines"),
    [
        (
            ">>> import torch\n>>> torch.one(0)\nTraceback (most recent call last):\nAttributeError: one\n"
            ">>> torch.ones(0).mode()\nSegmentation fault",
            ["import torch", "torch.ones(0).mode()"],
        ),
        (
            ">>> import torch\n>>> torch.ones(-1)\nRuntimeError: negative\n>>> print(torch.__version__)\n2.5.1",
            ["import torch", "torch.ones(-1)", "print(torch.__version__)"],
        ),
        (
            "jshell> INDArray a = Nd4j.ones(2)\na ==> [1, 1]\njshell> a.sum(3)",
            ["INDArray a = Nd4j.ones(2);", "a.sum(3);"],
        ),
        (
            "```\n 9  import torch\n10  for n in (1, 0):\n11      torch.ones(n)\n```",
            ["import torch", "for n in (1, 0):", "    torch.ones(n)"],
        ),
        (
            "net.py:\n```\nsize = 0\n```\nmain.py:\n```\nimport torch\nfrom net import size\ntorch.ones(size)\n```",
            ["size = 0", "import torch", "torch.ones(size)"],
        ),
    ],
    ids=["mistyped entry", "last error", "JShell", "line numbers", "pasted module"],
)
def test_input_is_extracted_from_sessions_and_listings(text, expected_lines):
    assert list(filter(None, extract_script(text).split("\n"))) == expected_lines


def test_parametrized_test_is_called_with_each_value():
    code = "@pytest.mark.parametrize('n, k', [(1, 0)])\ndef test_topk(n, k):\n    torch.ones(n).topk(k)"
    assert extract_script(code).endswith("for n, k in [(1, 0)]:\n    test_topk(n, k)\n")


def test_builder_chain_without_receiver_has_an_unbound_builder():
    report = read_report(
        "DL4J fails in\n```\n.seed(1)\n.list()\n.layer(new DenseLayer.Builder().build())\n```"
    )
    assert report.unbound == ["builder"]


def test_reproducer_in_later_comment_replaces_incomplete_code():
    code = "import torch\ntorch.ones(0).mode()\n"
    text = f"```\nout = net(torch.cat(parts))\n```\nCan you share more?\nHere is a minimal example:\n```\n{code}```"
    assert extract_script(text) == code


@pytest.mark.parametrize(
    ("code", "language"),
    [
        ("#include <torch/torch.h>\nauto x = torch::ones({2});", "C++"),
        ("val net: MultiLayerNetwork = new MultiLayerNetwork(conf)", "Scala"),
        ("fun main() {\n  val net = MultiLayerNetwork(conf)\n}", "Kotlin"),
        ("using Microsoft.ML.OnnxRuntime;\nInferenceSession session = new InferenceSession(path);", "C#"),
        ("library(keras)\nmodel <- keras_model_sequential()", "R"),
        ("import ai.onnxruntime.OrtEnvironment;", "Java"),
    ],
)
def test_foreign_language_is_named(code, language):
    report = read_report(f"It segfaults:\n```\n{code}\n```")
    assert report.case is None
    assert f"the report's code is {language}," in report.missing[0]


@pytest.mark.parametrize(
    "text", ["val x = Nd4j.create(size);", "torch.mode(x)\nIt reaches this line:\nauto y = at::mode(x);"]
)
def test_lombok_and_quoted_library_source_are_not_foreign_code(text):
    assert read_report(text).missing[0].startswith("The lines that define")


@pytest.mark.parametrize(
    ("module", "distribution"),
    [
        ("PIL", "pillow"),
        ("zmq", "pyzmq"),
        ("cv2", "opencv-python-headless"),
        ("models", None),
        ("demo", None),
    ],
)
def test_module_is_mapped_to_distribution(module, distribution):
    assert find_distribution(module) == distribution


@pytest.mark.parametrize(
    ("text", "device"),
    [
        ("I see the same with both nd4j-native and nd4j-cuda-10.1.", "cpu"),
        ("PyTorch crashes on GPU and CPU.", "cpu"),
        ("PyTorch crashes on GPU and works on CPU.", "cuda"),
    ],
)
def test_failure_on_both_devices_runs_on_cpu(text, device):
    assert read_report(text).device == device


@pytest.mark.parametrize(
    "text", ["the torch nightly versions (2.2.0.dev20231010)", "PyTorch nightly 2.2.0.dev20231010"]
)
def test_nightly_version_is_read_from_prose(text):
    assert read_report(f"I use {text}.").version == "2.2.0.dev20231010"
