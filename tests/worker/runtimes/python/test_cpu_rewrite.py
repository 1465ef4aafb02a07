import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.validation.submissions import validate_submission
from crashlab_worker.frameworks.registry import list_adapters

REWRITES = [
    ("pytorch", "x = net.cuda(0)(y.cuda()).to('cuda:1')", 'x = net.cpu()(y.cpu()).to("cpu")'),
    ("pytorch", "x = torch.ones(2, device=0).to(0)", 'x = torch.ones(2, device="cpu").to("cpu")'),
    (
        "pytorch",
        "d = f'cuda:{rank}' if torch.cuda.is_available() else 'cpu'",
        "d = \"cpu\" if True else 'cpu'",
    ),
    ("pytorch", "for _ in y:\n    torch.cuda.synchronize('cuda')", "for _ in y:\n    None"),
    ("pytorch", "x = y.cuda(\n    0\n).sum()", "x = y.cpu(\n\n).sum()"),
    ("pytorch", "torch.cuda.set_device(\n    0)", "(None\n)"),
    ("pytorch", "x = torch.cuda.FloatTensor(2)", "x = torch.FloatTensor(2)"),
    ("pytorch", "with torch.cuda.amp.autocast(): pass", "with torch.cpu.amp.autocast(): pass"),
    ("pytorch", "Loader(data, pin_memory=True)", "Loader(data, pin_memory=False)"),
    ("pytorch", "print('é needs cuda')  # x.cuda()", "print('é needs cuda')  # x.cuda()"),
    ("tensorflow", "with tf.device('/device:GPU:1'): pass", 'with tf.device("/device:CPU:0"): pass'),
    ("tensorflow", "tf.config.experimental.set_memory_growth(gpus[0], True)", "None"),
    ("onnxruntime", "p = [('CUDAExecutionProvider', {'device_id': 0})]", 'p = ["CPUExecutionProvider"]'),
    ("onnxruntime", "p = ['TensorrtExecutionProvider']", 'p = ["CPUExecutionProvider"]'),
]


def rewrite_script_case(framework, script, **fields):
    case = {"framework": framework, "script": "repro.py", "device": "cuda", **fields}
    return list_adapters(framework)[0].rewrite_for_cpu(
        validate_submission(case, {"repro.py": script.encode()})
    )


@pytest.mark.parametrize(("framework", "cuda_source", "expected_source"), REWRITES)
def test_cuda_statement_is_rewritten_for_cpu(framework, cuda_source, expected_source):
    cpu_submission, changes = rewrite_script_case(framework, cuda_source)
    assert cpu_submission.script_text == expected_source
    assert bool(changes) == (cuda_source != expected_source)


def test_rewrite_lists_changed_lines_and_removes_gpu_limit():
    script = "import torch\nx = torch.ones(1).cuda()\ntorch.cuda.synchronize()\n"
    cpu_submission, changes = rewrite_script_case(
        "pytorch", script, limits={"gpu_memory": "1GiB", "memory": "2GiB"}
    )
    assert changes == [
        "line 2, `x = torch.ones(1).cuda()`, became `x = torch.ones(1).cpu()`",
        "line 3, `torch.cuda.synchronize()`, was removed",
    ]
    assert (cpu_submission.case.device, cpu_submission.case.to_dict()["limits"]) == ("cpu", {"memory": 2**31})


@given(st.lists(st.sampled_from([cuda_source for _, cuda_source, _ in REWRITES]), min_size=1, max_size=6))
def test_rewrite_preserves_syntax_and_line_count(statements):
    script = "\n".join(statements)
    rewritten = rewrite_script_case("onnxruntime", script)[0].script_text
    assert len(ast.parse(rewritten).body) == len(statements)
    assert rewritten.count("\n") == script.count("\n")


@given(
    st.lists(
        st.sampled_from(["x", ".cuda", "(", ")", "'cuda'", "'", "\n", " ", "é", "torch.cuda.init", "\\"])
    ).filter(lambda fragments: "".join(fragments).strip())
)
def test_rewrite_of_invalid_script_preserves_line_count(fragments):
    script = "".join(fragments)
    assert rewrite_script_case("pytorch", script)[0].script_text.count("\n") == script.count("\n")
