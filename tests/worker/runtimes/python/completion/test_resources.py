"""Tests the scripts that the resource stage generates, without running them."""

import ast
from pathlib import Path

import pytest

import crashlab_worker
from crashlab.domain.case import Case
from crashlab.domain.facts import ReportFacts, ShapeFact, StackFrame, StackTrace
from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.registry import list_adapters
from crashlab_worker.runtimes.completion import Candidate, Failure
from crashlab_worker.runtimes.python.completion.resources.plan import ResourcePlan
from crashlab_worker.runtimes.python.completion.resources.rendering import PROLOGUE_START
from crashlab_worker.runtimes.python.completion.resources.stage import COMMON_TOOLKIT, ResourceStage

IMPORTS = "import json, os, sys, glob, torch, torchvision, numpy as np, pandas as pd, tensorflow as tf\n"
NO_FACTS = ReportFacts()


class CompletedScript:
    def __init__(self, code, facts=NO_FACTS, framework="onnxruntime", files=None, **fields):
        adapter = list_adapters(framework)[0]
        self.stage = ResourceStage(facts, adapter.list_stub_toolkits(), adapter.list_resource_toolkits())
        case = Case.parse({"framework": framework, "script": "repro.py", **fields})
        self.base = Candidate(Submission(case, {"repro.py": (IMPORTS + code).encode(), **(files or {})}))
        self.plan = ResourcePlan()

    @property
    def candidate(self):
        return self.stage.apply_state(self.base, self.plan)

    @property
    def script(self):
        script = self.candidate.submission.script_text
        ast.parse(script)
        return script

    def create_failure(self, error_type, message, line_text=""):
        lines = [number for number, line in enumerate(self.script.split("\n"), 1) if line_text in line]
        return Failure(outcome="crashed", error_type=error_type, message=message, script_lines=(lines[-1],))

    def apply_repair(self, *arguments):
        self.plan = next(self.stage.list_repairs(self.base, self.plan, self.create_failure(*arguments)))

    def find_faulty_stub(self, *arguments):
        return self.stage.find_faulty_stub(self.base, self.plan, self.create_failure(*arguments))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = np.load('a.npz')['labels']", "write_stub_npz, {'labels': create_stub_array((4,), 'int64')}"),
        ("x = np.loadtxt('a.txt', delimiter=';', skiprows=1)", "'float32'), ';', 1)"),
        ("df = pd.read_csv('a.csv')\ny = df['label']\nt = df['text']", "'label': 'label', 'text': 'example"),
        ("df = pd.read_csv('a.tsv', names=['u', 'v'])", "{'u': 'float', 'v': 'float'}, 64, '\\t', False"),
        ("c = json.load(open('c.json'))\nprint(c['lr'])", "write_stub_json, {'lr': 0.001}"),
        ("for l in open('glove.50d.txt'):\n    v = l.split()[1:]", "['word'] + ['float'] * 50"),
        (
            "x = [np.load(p) for p in glob.glob('d/*.npy')]",
            "create_stub_directory('d/*.npy', '', write_stub_npy",
        ),
        ("x = [n for n in os.listdir('d') if n.endswith('.wav')]", "'d', '*.wav', write_stub_audio"),
        ("d = torchvision.datasets.ImageFolder(root='d')", "'d', 'class*/*.png'"),
        ("m.load_state_dict(torch.load('a.pt')['net'])", "{'net': m.state_dict()}"),
        ("m = torch.load('a.pt')\nm.eval()", "write_stub_checkpoint, create_stub_module(10)"),
        ("x = np.load('C:\\\\data\\\\a.npy')", "np.load('./data/a.npy')"),
        ("x = np.load(f'/data/{k}.npy')", "create_stub_file(f'./data/{k}.npy'"),
        ("np.save('out/run/a.npy', 1)", "create_output_directory('out/run')"),
        ("m = torchvision.models.vgg16(True)", "torchvision.models.vgg16()"),
        ("m = torchvision.models.detection.fasterrcnn_resnet50_fpn()", "weights_backbone=None"),
        ("import timm\nm = timm.create_model('x', pretrained=True)", "pretrained=False"),
        ("m = torch.hub.load('pytorch/vision:v0.10.0', 'alexnet')", "create_stub_vision_model('alexnet')"),
        ("d = torchvision.datasets.CIFAR100('d', transform=t)", "((256, 32, 32, 3), 100, transform=t)"),
        ("m = tf.keras.applications.VGG16()", "VGG16(weights=None)"),
        ("a, b = tf.keras.datasets.mnist.load_data()\na[0].reshape(60000, 784)", "(60000, 10000), (28, 28)"),
        (
            "x = np.load(tf.keras.utils.get_file('a.npy', 'https://example.org/a.npy'))",
            "create_stub_file('a.npy'",
        ),
        ("import datasets\nd = datasets.load_dataset('x', split='train')", "256, split='train')"),
        ("size = int(sys.argv[2])", "sys.argv[1:] = ['2', '8']"),
        ("p.add_argument('--mode', choices=['a', 'b'], required=True)", "['--mode', 'a']"),
        ("flags.DEFINE_integer('epochs', None, '')", "['--epochs', '2']"),
    ],
)
def test_missing_resource_gets_a_listed_stub(code, expected):
    completion = CompletedScript(code)
    assert expected in completion.script
    assert completion.candidate.stubs


@pytest.mark.parametrize(
    "code",
    [
        "np.save('a.npy', 1)\nnp.load('a.npy')",
        "path = 'm.pt'\ntorch.save(1, path)\ntorch.load(path)",
        "np.load('attached.npy')",
        "open('/proc/self/status').read()",
        "import io\ntorch.load(io.BytesIO(b''))",
        "open('unknown.bin', 'rb').read()",
        "tf.device('/cpu:0')",
        "torchvision.models.resnet18(weights=None)",
        "tf.keras.applications.VGG16(weights=None)",
        "os.environ['A'] = '1'\nos.environ['A']\nos.getenv('B')",
        "p.add_argument('--size', default=3)",
    ],
)
def test_script_without_gaps_is_unchanged(code):
    completion = CompletedScript(code, files={"attached.npy": b""})
    assert completion.candidate is completion.base


def test_stated_shape_is_used_and_never_repaired():
    facts = ReportFacts(shapes=(ShapeFact((7, 5), "clips is (7, 5)", name="clips", dtype="float64"),))
    completion = CompletedScript("clips = np.load('a.npy')\nmodel(clips)", facts, "pytorch")
    assert "create_stub_array((7, 5), 'float64')" in completion.script
    assert not completion.find_faulty_stub(
        "RuntimeError", "shapes cannot be multiplied (7x5 and 9x2)", "model("
    )


def test_invented_shape_is_faulty_and_repaired():
    completion = CompletedScript("model(np.load('a.npy'))", framework="pytorch")
    error = ("RuntimeError", "mat1 and mat2 shapes cannot be multiplied (4x16 and 9x2)", "model(")
    assert completion.find_faulty_stub(*error).name == "a.npy"
    completion.apply_repair(*error)
    assert "create_stub_array((4, 9)" in completion.script


def test_stub_model_is_repaired_to_the_input():
    completion = CompletedScript(
        "import onnxruntime\nonnxruntime.InferenceSession('m.onnx').run(None, {'x': x})"
    )
    completion.apply_repair(
        "InvalidArgument", "Actual: (tensor(double)) , expected: (tensor(float))", ".run("
    )
    assert "{'x': ('float64', None)}" in completion.script


@pytest.mark.parametrize(
    ("message", "line_text"),
    [("PytorchStreamReader failed reading zip archive", "torch.load("), ("any error", "torch.save(")],
)
def test_error_about_a_stub_file_or_inside_its_writer_is_not_a_match(message, line_text):
    assert CompletedScript("torch.load('a.pt')").find_faulty_stub("RuntimeError", message, line_text)


def test_file_of_an_unknown_reader_is_created_after_the_failure():
    completion = CompletedScript("library.parse('data/a.csv')")
    completion.apply_repair(
        "FileNotFoundError", "[Errno 2] No such file or directory: 'data/a.csv'", "parse("
    )
    assert "create_stub_file('data/a.csv', write_stub_csv" in completion.script


def test_output_directory_is_created_after_the_failure():
    completion = CompletedScript("torch.save(1, f'runs/{k}.pt')")
    completion.apply_repair("RuntimeError", "Parent directory runs does not exist.", "torch.save(")
    assert "create_output_directory('runs')" in completion.script


def test_launcher_variables_are_set_together():
    completion = CompletedScript("torch.distributed.init_process_group('gloo')")
    completion.apply_repair("ValueError", "environment variable RANK expected, but not set")
    assert completion.candidate.submission.case.env["WORLD_SIZE"] == "1"


def test_reported_argument_takes_precedence():
    facts = ReportFacts(text="$ python train.py --width 37")
    assert "['--width', '37']" in CompletedScript("p.add_argument('--width', required=True)", facts).script


def test_logging_service_is_mocked_unless_it_is_on_the_stack():
    completion = CompletedScript("import wandb, math", packages=["wandb"])
    assert "import math; from unittest.mock import MagicMock; wandb = MagicMock()" in completion.script
    assert not completion.candidate.submission.case.packages
    facts = ReportFacts(stacks=(StackTrace("python", (StackFrame("/lib/wandb/run.py", 1, "log"),)),))
    assert not CompletedScript("import wandb", facts).candidate.stubs


def test_only_a_known_dependency_is_installed_from_a_message():
    completion = CompletedScript("pass")
    failure = completion.create_failure("ModuleNotFoundError", "No module named 'anything'")
    assert not list(completion.stage.list_repairs(completion.base, completion.plan, failure))
    completion.apply_repair("ModuleNotFoundError", "No module named 'tensorboard'")
    assert completion.candidate.submission.case.packages == ["tensorboard"]


def test_alternative_has_another_seed_and_no_zero():
    completion = CompletedScript("labels = np.load('a.npy')")
    (completion.plan,) = completion.stage.list_alternatives(completion.base, completion.plan)
    assert "'int64', 1, 1)" in completion.script
    assert completion.candidate.submission.case.seed == 1


def test_stubs_follow_the_leading_imports():
    assert CompletedScript("@decorate\ndef f():\n    np.load('a.npy')").script.startswith(
        IMPORTS + PROLOGUE_START
    )


def test_libraries_have_the_syntax_of_python_3_6():
    root = Path(crashlab_worker.__file__).parent
    paths = [*root.glob("**/resources/library.py"), *root.glob("**/resources/library/*.py")]
    assert len(paths) > 3
    for path in paths:
        ast.parse(path.read_text(), feature_version=(3, 6))


def test_library_definitions_have_distinct_names():
    """A script may use the libraries of several frameworks, which share one namespace."""
    toolkits = [COMMON_TOOLKIT, *list_adapters("onnxruntime")[0].list_resource_toolkits()]
    modules = [ast.parse(path.read_text()) for toolkit in toolkits for path in toolkit.libraries]
    names = [node.name for module in modules for node in module.body if isinstance(node, ast.FunctionDef)]
    assert len(names) == len(set(names))
