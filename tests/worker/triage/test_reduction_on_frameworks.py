"""Tests script completion, reduction and export on the real frameworks."""

import fcntl
import json
import os
import subprocess

import pytest
import yaml
from markdown_it import MarkdownIt

from crashlab.cases.case_loader import load_path
from crashlab.primitives.progress import Progress
from crashlab.settings.schema import Settings
from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import list_adapters
from crashlab_worker.pipeline.run import run_case
from crashlab_worker.toolchains import maven
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.eviction import open_downloads_lock
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH, TENSORFLOW
from tests.fixtures.reduction import SAME_CRASH_MESSAGE

DESCRIPTOR_ERROR = "could not create a descriptor for a dilated convolution forward propagation primitive"
INCOMPLETE_REPORT = f"""\
Training my sequence model with DL4J fails:

    Caused by: java.lang.RuntimeException: {DESCRIPTOR_ERROR}

```java
MultiLayerConfiguration conf = new NeuralNetConfiguration.Builder().seed(seed).updater(new Adam(learningRate)).list()
    .layer(new LSTM.Builder().nOut(hidden).activation(gate).build())
    .layer(new Convolution1DLayer.Builder(window).dilation(gap)
        .convolutionMode(ConvolutionMode.Causal).nOut(hidden).build())
    .layer(new RnnOutputLayer.Builder(LossFunctions.LossFunction.MCXENT).nOut(classes).build())
    .setInputType(InputType.recurrent(sensors, seqLength))
    .build();
MultiLayerNetwork net = new MultiLayerNetwork(conf);
net.init();
net.fit(trainIter);
```
"""
DIVISION_SCRIPT = """\
import fcntl
import json
import numpy as np
import onnxruntime
from onnx import TensorProto, helper

print(json.dumps({"@maintainers": "<img src=x> ``` [see](//example.org)"}))
names = [helper.make_tensor_value_info(name, TensorProto.INT32, [3]) for name in "abc"]
graph = helper.make_graph([helper.make_node("Div", ["a", "b"], ["c"])], "g", names[:2], names[2:])
model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
session = onnxruntime.InferenceSession(model.SerializeToString())
for step in range(3):
    print("step", step)
    session.run(None, {"a": np.int32([8, 6, 4]), "b": np.int32([2, 0, 1])})
print("done")
"""


@pytest.fixture(scope="module")
def completed_run(triage):
    return triage({"report": INCOMPLETE_REPORT})


def save_artifacts(finished_run, directory):
    for name, text in finished_run.artifacts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def test_snippet_without_values_or_version_reduces_to_one_convolution(completed_run):
    result = completed_run.result
    assert (result.verdict, result.environment.build) == ("reproduced", "onednn")
    assert "inferred the release and supplied stubs for" in result.summary
    stub_names = {inference.value.split()[0] for inference in result.inferred if inference.field == "stub"}
    assert {"gap", "window", "gate"} <= stub_names
    reduced_finding = result.findings.reduced
    (conf,) = json.loads(reduced_finding.case["files"]["model.json"])["confs"]
    assert (conf["layer"]["convolutionMode"], reduced_finding.layers, reduced_finding.input_elements) == (
        "Causal",
        1,
        1,
    )
    assert SAME_CRASH_MESSAGE in completed_run.artifacts["summary.md"]


def test_exported_case_directory_reproduces_crash(completed_run, host, tmp_path):
    result = run_case(load_path(save_artifacts(completed_run, tmp_path), {}, {}), host, Progress()).result
    assert (result.verdict, result.signature.fingerprint) == (
        "reproduced",
        completed_run.result.signature.fingerprint,
    )


def run_maven_project(finished_run, host, tmp_path):
    with (
        host.open_installer(Progress()) as installer,
        open_downloads_lock(Settings.load().cache) as lock_file,
    ):
        fcntl.flock(lock_file, fcntl.LOCK_SH)
        home = ensure_conda_environment(installer, "Maven", ["maven >=3.9.7,<4", "openjdk 11.*"])
        options = [
            f"-Dmaven.repo.local={installer.get_download_directory('maven')}",
            *maven._get_trust_store_options(installer, home),
        ]
        process = subprocess.run(
            [home / "bin/mvn", "-B", "-q", *options, "compile", "exec:exec"],
            cwd=save_artifacts(finished_run, tmp_path) / "standalone",
            env={
                **os.environ,
                "JAVA_HOME": str(home / "lib/jvm"),
                "JAVA_TOOL_OPTIONS": f"-Duser.home={tmp_path}",
            },
            capture_output=True,
            text=True,
        )
    assert process.returncode
    return process.stdout + process.stderr


def test_exported_maven_project_crashes_without_crashlab(completed_run, host, tmp_path):
    assert DESCRIPTOR_ERROR in run_maven_project(completed_run, host, tmp_path)


def test_python_completion_is_accepted_only_if_reported_crash_occurs(triage):
    def build_case(message):
        code = "import torch\nx = torch.ones(rows, channels)\nif channels > 3: torch.linalg.cholesky(x.T @ x * 0)\n"
        trace = f'Traceback (most recent call last):\n  File "a.py", line 4, in <module>\n{message}\n'
        return {"report": f"PyTorch version: 2.5.1\n\n```python\n{code}```\n\n```\n{trace}```\n"}

    error_message = (
        "torch._C._LinAlgError: linalg.cholesky: The factorization could not be completed because the input is not "
        "positive-definite (the leading minor of order 1 is not positive-definite)."
    )
    matching_run = triage(build_case(error_message), "leak")
    assert matching_run.result.verdict == "reproduced"
    assert "channels = 4" in [inference.value for inference in matching_run.result.inferred]
    non_matching_run = triage(
        build_case("RuntimeError: could not create a primitive descriptor for a matmul primitive"), "leak"
    )
    assert non_matching_run.result.verdict == "needs_info"
    assert non_matching_run.result.summary.startswith(
        "Inconclusive: the completed case did not crash as reported"
    )


def test_snippet_with_nonexistent_release_could_not_run(triage):
    code = "```python\nimport torch\ntorch.ones(rows) @ torch.ones(rows)\n```"
    report = f"PyTorch version: 2.5.7\n\n{code}\n\nRuntimeError: could not create a primitive descriptor\n"
    result = triage({"report": report}).result
    assert (result.verdict, "has no release 2.5.7" in result.summary) == ("could_not_run", True)


def test_script_is_reduced_by_statement_and_export_exits_with_same_signal(triage, host, tmp_path):
    finished_run = triage({**ONNX_RUNTIME, "script": DIVISION_SCRIPT, "env": {"NOTE": "a b; $(c)"}})
    reduced_finding = finished_run.result.findings.reduced
    script = reduced_finding.case["files"]["repro.py"]
    assert (reduced_finding.statements, "print" in script, "for step" in script) == (8, False, False)
    assert "env 'NOTE=a b; $(c)' python repro.py" in finished_run.artifacts["summary.md"]
    assert "onnxruntime==1.19.2" in finished_run.artifacts["standalone/requirements.txt"].splitlines()
    with TrialExecutor(host, Progress()) as executor:
        submission = validate_submission(reduced_finding.case)
        runner = (
            list_adapters("onnxruntime")[0]
            .build_launch_spec(submission, executor.resolve_limits(submission), executor.installer)
            .runner
        )
        process = subprocess.run(
            [runner.argv[0], "repro.py"], cwd=save_artifacts(finished_run, tmp_path) / "standalone"
        )
    assert (process.returncode, finished_run.result.signature.status) == (-8, "SIGFPE")


def test_crash_message_is_escaped_in_markdown_summary(triage):
    error_message = "<img src=x> @maintainers [see](//example.org) ``` # **loud**"
    summary = triage(
        {**ONNX_RUNTIME, "script": f"import os\nraise MemoryError({error_message!r})\n"}
    ).artifacts["summary.md"]
    tokens = [child for token in MarkdownIt().parse(summary) for child in (token, *(token.children or ()))]
    assert not {"html_inline", "html_block", "link_open", "image", "heading_open", "fence"} & {
        markdown_token.type for markdown_token in tokens
    }
    assert not any(
        "@" in token.content or "loud" in token.content for token in tokens if token.type == "text"
    )
    assert any(error_message in token.content for token in tokens if token.type == "code_block")


def test_exhausted_budget_keeps_partially_reduced_crashing_case(triage, run_submission):
    # The search tries each of the 200 required statements separately, at 0.3 s per trial.
    required_statements = "".join(f"seen.append({index})\n" for index in range(200))
    code = (
        f"import os, time\nseen = []\n{required_statements}time.sleep(0.3) or len(seen) == 200 and os.abort()\n"
        + "print()\n" * 600
    )
    findings = triage({**ONNX_RUNTIME, "script": code}, budget=30).result.findings
    assert findings.unfinished == ["reduce"]
    assert 200 < findings.reduced.statements < 600
    assert run_submission(findings.reduced.case).signature.status == "SIGABRT"


def test_oom_reduction_keeps_memory_limit_and_all_sizes_except_batch(triage):
    layers = [
        "ReLU",
        {"layer": "Upsample", "kwargs": {"scale_factor": 200}},
        {"layer": "Conv2d", "args": [4, 2, 1]},
    ]
    finished_run = triage(
        {**PYTORCH, "model": layers, "inputs": [[4, 4, 64, 64]], "limits": {"memory": "1GiB"}}
    )
    case = yaml.safe_load(finished_run.artifacts["case.yaml"])
    assert json.loads(finished_run.artifacts["model.json"]) == [layers[1]]
    assert (case["inputs"], case["limits"]) == ([{"shape": [1, 4, 64, 64]}], {"memory": "1 GiB"})
    assert SAME_CRASH_MESSAGE in finished_run.artifacts["summary.md"]


def test_op_is_reduced_and_exported(triage):
    finished_run = triage("tensorflow-max-pool3d-check")
    case = finished_run.result.findings.reduced.case
    assert (case["inputs"], case["op"]["kwargs"]["ksize"]) == ([{"shape": [1, 1, 1, 1]}], 1)
    assert case["version"] == TENSORFLOW["version"]
    assert SAME_CRASH_MESSAGE in finished_run.artifacts["summary.md"]


def test_torchscript_input_is_reduced_and_exported_program_crashes(triage, generate_files):
    script = """
        import torch
        class Transcriber(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.table = torch.nn.Embedding(5, 3)
            def forward(self, tokens):
                label = torch.tensor([[1 << 40 if len(tokens) > 2 else 1]])
                return torch.ctc_loss(self.table(tokens)[:, None], label, [len(tokens)], [1])
        torch.jit.script(Transcriber()).save("model.pt")
    """
    files = generate_files(PYTORCH, script, "model.pt")
    finished_run = triage({**PYTORCH, "model": "model.pt", "inputs": [[40]]}, files=files)
    reduced_finding = finished_run.result.findings.reduced
    assert (reduced_finding.case["inputs"], reduced_finding.needs) == ([{"shape": [3]}], ["model.pt"])
    assert finished_run.binary_files["standalone/model.pt"] == files["model.pt"]
    assert SAME_CRASH_MESSAGE in finished_run.artifacts["summary.md"]


@pytest.mark.sweep
def test_maven_project_of_heap_corruption_crashes(triage, host, tmp_path):
    finished_run = triage("001-conv1d-cpu-mirror")
    assert SAME_CRASH_MESSAGE in finished_run.artifacts["summary.md"]
    assert "Exit value: 134" in run_maven_project(finished_run, host, tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "name",
    [
        "000-conv3d-out-of-memory",
        "001-conv1d-cpu-mirror",
        "002-mmap-workspace",
        "pytorch-logits-out-of-memory",
    ],
)
def test_reduced_case_reproduces_its_report(triage, run_submission, name):
    result = run_submission(triage(name).result.findings.reduced.case)
    # A smaller out-of-bounds write corrupts another heap chunk, so the allocator's message may differ.
    allowed_verdicts = (
        ("reproduced", "crashed") if result.reported.kind == "heap_corruption" else ("reproduced",)
    )
    assert result.verdict in allowed_verdicts
