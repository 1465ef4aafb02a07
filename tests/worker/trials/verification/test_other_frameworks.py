"""Script verification on PyTorch and TensorFlow, whose native functions and compilers ONNX Runtime lacks."""

import pytest

from tests.fixtures.outcomes import assert_outcome
from tests.fixtures.python_frameworks import PYTORCH, TENSORFLOW

TORCH = "import sys, numpy as np, torch\nx = torch.ones(2, 3)\n"
TF = "import sys, numpy as np, tensorflow as tf\nx = tf.ones((2, 3))\n"
DATASET = """
class Data(torch.utils.data.Dataset):
    def __len__(self): return 2
    def __getitem__(self, index): return {item}
for batch in torch.utils.data.DataLoader(Data(), num_workers=1): print(batch.sum())
"""
MODULE = """
class Net(torch.nn.Module):
    def forward(self, data): return {result}
Net()(x)
"""
COMPILED = """
def scale(data):
    try:
        doubled = data * 2
    except ValueError:
        return None
    return doubled.sin()
class Net(torch.nn.Module):
    def forward(self, data):
        result = scale(data)
        return result.cos()
graphs = []
def backend(graph, inputs):
    graphs.append(len(graph.graph.nodes))
    return graph.forward
def main():
    torch.compile(Net(), backend=backend, fullgraph=True)(x)
    torch.compile(lambda data: scale(data), backend=backend, fullgraph=True)(x)
    assert graphs == [5, 4], graphs
main()
"""

TORCH_SCRIPTS = {
    "native function": ("torch.matmul(x, x)", "exception"),
    "native operator": ("x @ x", "exception"),
    "native index": ("x[5]", "exception"),
    "list index in a call": ("torch.relu(x[[0][1]])", "line 3 raised IndexError"),
    "numpy in a call": (
        "torch.tensor(np.concatenate([np.ones(2), np.float32(1)]))",
        "line 3 raised ValueError",
    ),
    "misspelled function": ("torch.rleu(x)", "has no attribute"),
    "script assertion": ("assert (x + 1).sum() == 0", "line 3 raised AssertionError"),
    "native error in forward": (MODULE.format(result="data.view(5)"), "exception"),
    "script error in forward": (MODULE.format(result="{}['k']"), "raised KeyError"),
    "script error in a loader": (DATASET.format(item="{}['k']"), "raised KeyError"),
    "native error in a loader": (DATASET.format(item="x.view(5)"), "exception"),
    "loader": (DATASET.format(item="x[index]"), "passed"),
    "only setup before a guard": ("if torch.cuda.is_available():\n  x.cuda().relu()", "call at line 4"),
    "swallowed device transfer error": (
        "try:\n  y = x.cuda()\n  y.relu()\nexcept Exception as e:\n  print(e)",
        "line 4 raised",
    ),
    "optional device transfer": ("try:\n  x = x.cuda()\nexcept Exception:\n  pass\nx.relu()", "passed"),
    "device choice": ("x.to('cuda' if torch.cuda.is_available() else 'cpu').relu()", "passed"),
    "rejected input": (
        "try:\n  y = x @ x\n  print(y.sum())\nexcept RuntimeError as e:\n  print(e)",
        "passed",
    ),
    "changed signature": (
        "x.relu()\ntry:\n  torch.add(x, x, beta=2)\nexcept Exception:\n  pass",
        "raised TypeError",
    ),
    "smaller retry after a failed allocation": (
        "for size in (1 << 50, 2):\n  try:\n    torch.ones(size).sum()\n  except RuntimeError:\n    continue",
        "passed",
    ),
    "native error in a child": ("torch.multiprocessing.Process(target=lambda: x @ x).start()", "exception"),
    "compiled": (COMPILED, "passed"),
    "scripted": ("@torch.jit.script\ndef f(data):\n  y = data + 1\n  return y\nf(x)", "passed"),
}
TF_SCRIPTS = {
    "function": (
        "@tf.function\ndef f(data):\n  if tf.reduce_sum(data) > 0:\n    data += 1\n  return data\nf(x)",
        "passed",
    ),
    "function never called": (
        "@tf.function\ndef f(data):\n  return data + 1\nif len(sys.argv) > 1:\n  f(x)",
        "at line 7",
    ),
    "script error in a function": (
        "@tf.function\ndef f(data):\n  return data + {}['k']\nf(x)",
        "raised KeyError",
    ),
    "op error in a function": (
        "@tf.function\ndef f(data):\n  return tf.matmul(data, data)\nf(x)",
        "exception",
    ),
    "op error": ("tf.matmul(x, x)", "native_op_error"),
    "raw op": ("tf.raw_ops.Relu(features=x)", "passed"),
    "swallowed": (
        "try:\n  tf.contrib.layers\n  tf.exp(x)\nexcept Exception:\n  pass",
        "line 4 raised AttributeError",
    ),
    "model without a GPU": (
        "model = tf.keras.Sequential()\nmodel.add(tf.keras.layers.Dense(2))\nmodel.compile('sgd', 'mse')\n"
        "if tf.config.list_physical_devices('GPU'):\n  model.fit(x, x)",
        "at line 7",
    ),
    "test case": (
        "class T(tf.test.TestCase):\n  def test_it(self):\n    tf.exp(x)\ntf.test.main()",
        "passed",
    ),
    "failing test case": (
        "class T(tf.test.TestCase):\n  def test_it(self):\n    tf.matmul(x, x)",
        "native_op_error",
    ),
}


@pytest.mark.parametrize("name", TORCH_SCRIPTS)
def test_pytorch_script_has_the_expected_outcome(run_script, name):
    text, expected = TORCH_SCRIPTS[name]
    assert_outcome(run_script(PYTORCH, text, TORCH), expected)


@pytest.mark.sweep
@pytest.mark.parametrize("name", TF_SCRIPTS)
def test_tensorflow_script_has_the_expected_outcome(run_script, name):
    text, expected = TF_SCRIPTS[name]
    assert_outcome(run_script(TENSORFLOW, text, TF), expected)
