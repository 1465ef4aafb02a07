"""Triage on a real GPU."""

import pytest

from crashlab.primitives.units import GiB, MiB

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(400)]

TRAINING = """import torch
data, losses = torch.ones(2**21, device="cuda"), []
for step in range(400):
    loss = data * step
    losses.append({})
"""


def test_memory_step_finds_the_threshold_and_the_largest_batch(get_gpu_result):
    model = [{"layer": "Upsample", "kwargs": {"scale_factor": 16}}]
    case = {"model": model, "inputs": "3x16x256x256", "limits": {"gpu_memory": "2g"}}
    findings = get_gpu_result(case, "leak,memory").findings
    # Each example's output takes 1 GiB, and the CUDA context takes less than 1 GiB.
    assert (findings.memory.limit, findings.memory.largest_batch) == ("gpu_memory", 1)
    assert 3 * GiB < findings.memory.fails_at < findings.memory.passes_at < 4.2 * GiB
    assert findings.memory.passes_at <= 1.05 * findings.memory.fails_at
    assert not findings.leak.leaking


def test_gpu_memory_leak_is_measured(get_gpu_result):
    script = TRAINING.format("loss") + "    print('losses', len(losses))\n"
    result = get_gpu_result({"script": script, "limits": {"gpu_memory": "2g"}}, "leak")
    leak = result.findings.leak
    assert (result.signature.kind, leak.leaking, leak.on_gpu) == ("device_oom", True, True)
    assert leak.bytes_per_step == pytest.approx(8 * MiB, rel=0.02)
    assert "of GPU memory a step" in result.summary


def test_large_constant_gpu_usage_is_not_a_leak(get_gpu_result):
    script = TRAINING.format("loss.sum().item()").replace("2**21", "2**28")
    result = get_gpu_result({"script": script, "limits": {"gpu_memory": "2g"}}, "leak")
    assert (result.signature.kind, result.findings.leak.leaking) == ("device_oom", False)


def test_kernel_fault_is_reduced_to_its_layer_and_exported(run_on_gpu):
    model = [{"layer": "Embedding", "args": [4, 8]}, {"layer": "ReLU"}]
    inputs = [{"shape": [2], "dtype": "int64", "range": [100, 1000]}]
    run_output = run_on_gpu({"model": model, "inputs": inputs}, "switches,reduce")
    findings = run_output.result.findings
    assert findings.reduced.layers == 1
    assert {switch.change: switch.outcome for switch in findings.switches}["cuDNN off"] == "crashed"
    exported_output = run_on_gpu({"script": run_output.artifacts["standalone/repro.py"]})
    assert exported_output.result.signature.kind == "device_fault"


def test_hugging_face_model_and_its_export_use_the_saved_dtype(run_on_gpu):
    config: dict[str, object] = {
        "model_type": "gpt2",
        "architectures": ["GPT2LMHeadModel"],
        "torch_dtype": "bfloat16",
    }
    config |= {"n_layer": 1, "n_embd": 8, "n_head": 1, "vocab_size": 2**16}
    inputs = [{"shape": [32, 1024], "dtype": "int64"}]
    run_output = run_on_gpu({"model": config, "inputs": inputs, "limits": {"gpu_memory": "2g"}}, "leak")
    script = {"script": "repro.py", "limits": {"gpu_memory": "2g"}}
    files = {name: run_output.artifacts[f"standalone/{name}"] for name in ("repro.py", "model.json")}
    exported_output = run_on_gpu({**script, "files": files})
    logits_bytes = 32 * 1024 * 2**16 * 2
    assert (
        run_output.result.signature.requested_bytes
        == exported_output.result.signature.requested_bytes
        == logits_bytes
    )
