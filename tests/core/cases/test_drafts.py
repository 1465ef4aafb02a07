import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashlab.cases.drafts import read_case_drafts, read_report_facts
from crashlab.cases.resolution import parse_submission_report
from crashlab.languages.java import parser as java_parser
from crashlab.languages.python import ast_parser
from crashlab.validation.submissions import validate_submission


def read_drafts(text, **fields):
    submission = validate_submission({"report": "report.txt", **fields}, {"report.txt": text.encode()})
    return read_case_drafts(submission, parse_submission_report(submission))


def list_lines(draft):
    return [line for line in draft.code.split("\n") if line.strip()]


def test_draft_has_case_fields_and_gaps():
    code = (
        "import einops, sys, torch\nfrom my_nets import Net\ndef train(net):\n    net(batch)\n"
        "weights = torch.load('/data/best.pt')\nsize = sys.argv[1]"
    )
    text = f"torch 2.5.1 dies in `docker run --memory 2g`:\n```\n{code}\n```"
    draft = read_drafts(text, trials=7)[0]
    case = draft.submission.case
    assert (case.version, case.packages, case.limits.memory, case.trials) == ("2.5.1", ["einops"], 2**31, 7)
    assert (draft.unbound, draft.missing_files, draft.missing_modules) == (
        ("batch",),
        ("/data/best.pt",),
        ("my_nets",),
    )
    assert (draft.uncalled_definitions, draft.needs_arguments, draft.is_fragment) == (("train",), True, False)


def test_complete_code_is_a_draft_without_gaps():
    (draft,) = read_drafts("```\ntorch.ones(0).mode()\n```")
    assert (draft.unbound, draft.missing, draft.missing_calls, draft.is_fragment) == ((), (), (), False)


def test_submitted_script_has_no_draft():
    assert read_drafts("```\ntorch.mode(x)\n```", script="import torch\ntorch.mode(x)\n") == []


def test_submission_without_report_has_no_facts():
    assert not read_report_facts(validate_submission({"script": "import torch\n"})).shapes


PYTHON_FRAGMENTS = [
    ("x = torch.ones(2)\n...\nx.mode()", ["x = torch.ones(2)", "x.mode()"], ()),
    ("net = ...\nnet(torch.ones(2), ...)", ["net(torch.ones(2))"], ("net",)),
    ("x = torch.ones(<your size>)\nx.mode()", ["x = torch.ones(your_size)", "x.mode()"], ("your_size",)),
    ("x = torch.ones(2)\ntorch.cat([x,\n    x", ["x = torch.ones(2)", "torch.cat([x,", "    x])"], ()),
    ("for n in range(2):\ntorch.ones(n)", ["for n in range(2):", "    torch.ones(n)"], ()),
    (
        "def f(x):\n    ...\n    return torch.mode(x[..., 0])",
        ["def f(x):", "    pass", "    return torch.mode(x[..., 0])"],
        (),
    ),
]


@pytest.mark.parametrize(("code", "expected_lines", "unbound"), PYTHON_FRAGMENTS)
def test_python_fragment_syntax_is_repaired(code, expected_lines, unbound):
    draft = read_drafts(f"```\nimport torch\n{code}\n```")[0]
    assert (list_lines(draft)[1:], draft.unbound, draft.is_fragment) == (expected_lines, unbound, True)


JAVA_FRAGMENTS = [
    ("Nd4j.create(4, 2).distance2(Nd4j.ones(1, 2)", "Nd4j.create(4, 2).distance2(Nd4j.ones(1, 2));", ()),
    ("INDArray x = ...;\n...\nNd4j.sort(x, true);", "Nd4j.sort(x, true);", ("x",)),
    ("for (int i = 0; i < 2; i++) {\nNd4j.ones(i", "for (int i = 0; i < 2; i++) { Nd4j.ones(i); }", ()),
    ("INDArray y = Nd4j.create(x); where x is a large array", "INDArray y = Nd4j.create(x);", ("x",)),
]


@pytest.mark.parametrize(("code", "expected_code", "unbound"), JAVA_FRAGMENTS)
def test_java_fragment_syntax_is_repaired(code, expected_code, unbound):
    draft = read_drafts(f"```\n{code}\n```")[0]
    assert (" ".join(draft.code.split()), draft.unbound, draft.is_fragment) == (expected_code, unbound, True)


def test_method_without_class_is_an_uncalled_definition():
    draft = read_drafts("```\n    def forward(self, x):\n        return torch.relu(self.conv(x))\n```")[0]
    assert (draft.uncalled_definitions, draft.missing_calls) == (("forward",), ("runs the model",))


def test_builtin_that_is_read_as_a_variable_is_unbound():
    assert read_drafts("```\ntorch.mode(input)\n```")[0].unbound == ("input",)


def test_traceback_gives_draft_of_innermost_reporter_line():
    (draft,) = read_drafts(
        'Traceback (most recent call last):\n  File "run.py", line 9, in <module>\n    main()\n'
        '  File "run.py", line 5, in main\n    return F.max_pool1d(signal, 2)\n'
        '  File "/env/site-packages/torch/nn/functional.py", line 4, in max_pool1d\n    return op(input)\n'
        "RuntimeError: could not create a primitive"
    )
    assert list_lines(draft) == ["import torch.nn.functional as F", "F.max_pool1d(signal, 2)"]
    assert (draft.unbound, draft.is_fragment) == (("signal",), True)


@pytest.mark.parametrize(
    ("text", "expected_lines"),
    [
        (
            "Calling `torch.mode(x, 0)` segfaults when `x = torch.ones(0)`, but `torch.sum(x)` works.",
            ["import torch", "x = torch.ones(0)", "torch.mode(x, 0)"],
        ),
        (
            "It dies:\n```\ntorch.mode(x, 0)\n```\nHere `x = torch.ones(0)` as usual.",
            ["import torch", "x = torch.ones(0)", "torch.mode(x, 0)"],
        ),
        ("The JVM crashes in `Nd4j.ones(0).sum(1)` here.", ["Nd4j.ones(0).sum(1);"]),
        ("In ND4J, `a` is empty. Calling `a.sum(1)` crashes.", ["a.sum(1);"]),
        ("For me, Nd4j.tile(Nd4j.ones(0), 2) crashes.", ["Nd4j.tile(Nd4j.ones(0), 2);"]),
    ],
)
def test_inline_code_gives_draft(text, expected_lines):
    assert list_lines(read_drafts(text)[0]) == expected_lines


def test_function_that_is_only_named_gives_no_draft():
    assert read_drafts("My program crashes in `torch.load()` or `torch.save(...)`.") == []


CODE_LINES = [line for code, _, _ in (*PYTHON_FRAGMENTS, *JAVA_FRAGMENTS) for line in code.split("\n")]
PROSE_LINES = [
    "```",
    "This works:",
    "Change",
    "into",
    "With `x = 0` it crashes.",
    "Aborted",
    "\0",
    "else:",
    "}",
    "",
]


@settings(max_examples=150, derandomize=True)
@given(st.lists(st.sampled_from(CODE_LINES + PROSE_LINES) | st.text(max_size=4), max_size=14))
def test_every_draft_parses(lines):
    for draft in read_drafts("\n".join(["A crash", *lines])):
        parser = java_parser if draft.submission.case.script.endswith(".java") else ast_parser
        assert parser.find_invalid_line(draft.code) is None
