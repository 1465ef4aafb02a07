"""Computations that a script skips without an error, each paired with a control. Script lines start at 14."""

import pytest

from tests.fixtures.onnx_scripts import PRELUDE
from tests.fixtures.outcomes import assert_outcome
from tests.fixtures.python_frameworks import ONNX_RUNTIME, PYTORCH

SESSION = f"{PRELUDE}session, feed = create_session('Div'), {{'a': np.int32([8]), 'b': np.int32([2])}}\n"
RUN = "session.run(None, feed)"
HAS_CUDA = "'CUDAExecutionProvider' in ort.get_available_providers()"
INVALID_FEED = "{'a': np.int64([8]), 'b': np.int64([2])}"
TRY_RUN = "  try:\n    session.run(None, inputs)\n{}  except Exception:\n    pass"
NO_INPUT, NO_CAPABILITY = "received no input", "needs a capability"

ONNX_SCRIPTS = {
    "empty comprehension": (f"[{RUN} for _ in []]", "never reached its"),
    "comprehension": (f"assert {{n: {RUN}[0][0] for n in [1]}} == {{1: 4}}", "passed"),
    "unconsumed generator": (f"results = ({RUN} for _ in [1])", "never reached its"),
    "consumed generator": (f"list({RUN} for _ in [1])", "passed"),
    "unconsumed map": (f"map(lambda _: {RUN}, [1])", "never reached its"),
    "consumed map": (f"list(map(lambda _: {RUN}, [1]))", "passed"),
    "uncalled lambda": (f"predict = lambda: {RUN}", "never reached its"),
    "unused callback": (f"{RUN}\non_error = lambda: {RUN}", "passed"),
    "empty loop after warm-up": (f"{RUN}\nfor _ in []:\n  {RUN}", f"line 15 {NO_INPUT}"),
    "empty comprehension after warm-up": (f"{RUN}\n[divide(n) for n in []]", NO_INPUT),
    "empty warm-up loop": (f"for _ in range(0):\n  {RUN}\n{RUN}", "passed"),
    "empty loop over results": (f"y = {RUN}[0]\nfor i in np.where(y != 4)[0]:\n  error = y[i] - 4", "passed"),
    "provider check": (f"{RUN}\nif {HAS_CUDA}:\n  {RUN}\nelse:\n  print('skipped')", NO_CAPABILITY),
    "negated check by name": (f"{RUN}\nok = {HAS_CUDA}\nif not ok:\n  pass\nelse:\n  {RUN}", NO_CAPABILITY),
    "provider fallback": (f"if {HAS_CUDA}:\n  {RUN}\nelse:\n  {RUN}", "passed"),
    "unneeded fallback": (
        f"{RUN}\nif 'CPUExecutionProvider' not in ort.get_available_providers():\n  {RUN}",
        "passed",
    ),
    "dropped input": (
        f"for inputs in [feed, {INVALID_FEED}]:\n{TRY_RUN.format('')}",
        "Unexpected input data",
    ),
    "retried input": (f"for inputs in [{INVALID_FEED}, feed]:\n{TRY_RUN.format('    break\n')}", "passed"),
    "long message": ("raise KeyError('x' * 400)", "xxx.... That error"),
}

TORCH = "import torch\nfrom torch.utils.data import DataLoader\nx = torch.ones(2, 2) * 2\n"
IF_CUDA = "if torch.cuda.is_available():\n"
TORCH_SCRIPTS = {
    "empty loader": ("for batch in DataLoader(x, 4, drop_last=True):\n  batch.relu()", NO_INPUT),
    "guarded computation": (f"{IF_CUDA}  print(torch.linalg.inv(x.cuda()))", NO_CAPABILITY),
    "guarded device management": (
        f"{IF_CUDA}  torch.cuda.manual_seed_all(0)\n  x = x.cuda()\n  torch.cuda.synchronize()\n"
        "  torch.cuda.ipc_collect()\n  peak = torch.cuda.max_memory_allocated() / 1e6",
        "passed",
    ),
}
WRAPPED = "import torch\nx = torch.ones(2)\n{}def f(data):\n  return data.sin().sum()\n"
WRAPPER_SCRIPTS = {
    "uncalled": (WRAPPED.format("") + "step = torch.vmap(torch.func.grad(f))", "call at line 5"),
    "called": (WRAPPED.format("") + "step = torch.vmap(f)\nstep(x)", "passed"),
    "uncalled decorated": (WRAPPED.format("@torch.vmap\n"), "call at line 3"),
    "called decorated": (WRAPPED.format("@torch.vmap\n") + "f(x)", "passed"),
}


@pytest.mark.parametrize("name", ONNX_SCRIPTS)
def test_skipped_computation_is_not_a_pass_on_onnx_runtime(run_script, name):
    text, expected = ONNX_SCRIPTS[name]
    assert_outcome(run_script(ONNX_RUNTIME, text, SESSION), expected)


@pytest.mark.parametrize("name", TORCH_SCRIPTS)
def test_skipped_computation_is_not_a_pass_on_pytorch(run_script, name):
    text, expected = TORCH_SCRIPTS[name]
    assert_outcome(run_script(PYTORCH, text, TORCH), expected)


@pytest.mark.parametrize("name", WRAPPER_SCRIPTS)
def test_wrapped_function_counts_as_work_only_if_called(run_script, name):
    text, expected = WRAPPER_SCRIPTS[name]
    assert_outcome(run_script(PYTORCH, text), expected)
