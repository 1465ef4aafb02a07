import datetime
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashlab.domain.facts import StackFrame
from crashlab.intake.facts.reader import read_facts
from crashlab.intake.report_bundle import read_bundle


def parse_facts(text, attachments=None):
    return read_facts(read_bundle(text, attachments or {}))


SHAPE_EXAMPLES = [
    (
        "The network takes `[batch, 4096]` waveforms and `clips` is a float32 numpy array of shape (500, 4096).",
        [(None, (None, 4096), None), ("clips", (500, 4096), "float32")],
    ),
    (
        "With `num_workers=2` and batches of 64 float images of 3x512x512, it hangs.",
        [(None, (3, 512, 512), "float32")],
    ),
    ("Here `a` and `b` are both 3x4 double matrices.", [("a", (3, 4), "float64"), ("b", (3, 4), "float64")]),
    (
        "The shapes of Questions and y_train are (10, 12, 3) and (10,).",
        [("Questions", (10, 12, 3), None), ("y_train", (10,), None)],
    ),
    ("Here `ids` is an int64 tensor\nof shape [2, 0] in my case.", [("ids", (2, 0), "int64")]),
    ("`mask` has shape (2, 5) and dtype bool.", [("mask", (2, 5), "bool")]),
    ("I pass a 3x4 matrix `left` to it.", [("left", (3, 4), None)]),
    ("out = conv(frames)\n\nHere frames is of shape [1, 1, 64, 400].", [("frames", (1, 1, 64, 400), None)]),
    ("scores = net(batch)  # (8, 10)", [("scores", (8, 10), None)]),
    (">>> image.shape\ntorch.Size([3, 8, 8])", [("image", (3, 8, 8), None)]),
    (
        "print(a.shape, b.shape)\nrun(a)\nIt prints this:\n(2, 3) (3,)",
        [("a", (2, 3), None), ("b", (3,), None)],
    ),
    ("labels: torch.Size([4]) torch.int64", [("labels", (4,), "int64")]),
    ("The file data.csv has 1,000 rows and 20 columns.", [("data.csv", (1000, 20), None)]),
    ("`bias` is a vector of length 7.", [("bias", (7,), None)]),
    (
        "Rank: 2, DataType: FLOAT, Offset: 0, Order: c, Shape: [3,4],  Stride: [4,1]",
        [(None, (3, 4), "float32")],
    ),
    (
        "RuntimeError: got f32[7,21,1] and f64[7,21,13]",
        [(None, (7, 21, 1), "float32"), (None, (7, 21, 13), "float64")],
    ),
    ("`grid` is a double[30][20].", [("grid", (30, 20), "float64")]),
    ("IllegalStateException: matrix product [2, 5]x[3, 7]", [(None, (2, 5), None), (None, (3, 7), None)]),
    ("IllegalStateException: the input has size(1) = 9", []),
    ("It works with shape (3, 4), but crashes with shape (0, 4).", [(None, (0, 4), None)]),
    ("See [1] and (2) at 0x0000 on x86_64, with a 3x3 kernel and stride (2, 2).\nx = f(3, 4)", []),
]


@pytest.mark.parametrize(("text", "expected"), SHAPE_EXAMPLES)
def test_shapes_are_read_with_name_and_dtype(text, expected):
    assert [(shape.name, shape.dimensions, shape.dtype) for shape in parse_facts(text).shapes] == expected


def test_shape_has_role_source_and_range():
    facts = parse_facts(
        "`tokens` has shape (2, 9), with values from 0 to 99.\n"
        "RuntimeError: weight of size [8, 3, 5, 5], expected input[1, 4, 9, 9] to have 3 channels"
    )
    assert facts.find_shape("self.tokens").value_range == (0, 99)
    assert [(shape.role, shape.source) for shape in facts.shapes[1:]] == [
        ("weight", "error"),
        ("input", "error"),
    ]


@pytest.mark.parametrize(
    ("row", "layer", "keywords", "shapes"),
    [
        (" input_1 (InputLayer)   [(None, 28, 28)]   0", "InputLayer", {}, [((None, 28, 28), "input")]),
        ("│ dense (Dense)   │ (None, 4)   │   36 │", "Dense", {}, [((None, 4), "output")]),
        ("     Conv2d-1   [-1, 10, 24, 24]   260", "Conv2d", {}, [((None, 10, 24, 24), "output")]),
        ("├─Linear: 1-2   [1, 50]   16,050", "Linear", {}, [((1, 50), "output")]),
        ("  (fc): Linear(in_features=3, bias=True)", "Linear", {"in_features": "3", "bias": "True"}, []),
        (
            "layer0 (DenseLayer)   784,100   78,500   W:{784,100}, b:{1,100}",
            "DenseLayer",
            {"nIn": "784", "nOut": "100"},
            [((784, 100), "weight"), ((1, 100), "weight")],
        ),
    ],
)
def test_model_summary_rows_are_read(row, layer, keywords, shapes):
    facts = parse_facts(row)
    assert [(operation.name, operation.keywords) for operation in facts.operations] == [(layer, keywords)]
    assert [(shape.dimensions, shape.role) for shape in facts.shapes] == shapes


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("With `num_workers=2` and batches of 64 images it hangs.", {"num_workers": 2, "batch_size": 64}),
        ("It has kernel size 3, a dilation of two and 16 channels.",
         {"kernel_size": 3, "dilation": 2, "num_channels": 16}),
        ("I use a 3x3 kernel and `timeSteps` is 20.", {"kernel_size": (3, 3), "timeSteps": 20}),
        ("$ python train.py --hidden-size 8 --lr=1e-3", {"hidden_size": 8, "lr": 0.001}),
        ("Namespace(mode='fast', bias=False)", {"mode": "fast", "bias": False}),
        ("depth: 4", {"depth": 4}),
        ("It works with num_workers=0, but dies with num_workers=4.", {"num_workers": 4}),
        ("I have torch==2.1.0 and memory=4GB here.", {}),
    ],
)  # fmt: skip
def test_named_scalars_are_read(text, expected):
    assert {scalar.name: scalar.value for scalar in parse_facts(text).scalars} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ann opened this issue on Mar 3, 2020\nbob commented 2021-01-05", (2020, 3, 3)),
        ("asked Jun 25 '21 at 02:52", (2021, 6, 25)),
        ("Time: Tue Jun  8 10:00:00 2021 CEST elapsed time: 3 seconds", (2021, 6, 8)),
        ("2020-12-08 16:09:15.463435: F op.cc:771] Check failed", (2020, 12, 8)),
        ("the nightly build 2.2.0.dev20231010", (2023, 10, 10)),
        ("Python 3.10.16 (main, Dec 11 2024, 16:24:50)\nOn 2020-13-45", None),
    ],
)
def test_date_is_read(text, expected):
    date = parse_facts(text).date
    assert (date and date.value) == (expected and datetime.date(*expected))


TRACEBACK = """Traceback (most recent call last):
  File "train.py", line 9, in <module>
    out = net(x)
  File "/env/lib/python3.9/site-packages/torch/nn/functional.py", line 40, in pool
    return torch.max_pool1d(input, 2, stride=0)
RuntimeError: bad
"""
JAVA_TRACE = """Exception in thread "pool-1-thread-3" java.lang.IllegalStateException: bad
\tat org.nd4j.linalg.factory.Nd4j.create(Nd4j.java:41)
\tat com.acme.Job.run(Job.java:7)
\tat java.base/java.lang.Thread.run(Thread.java:829)
"""


@pytest.mark.parametrize("reformat", [str, lambda text: " ".join(text.split())])
def test_stacks_are_read_innermost_first(reformat):
    facts = parse_facts(reformat(TRACEBACK))
    assert [(frame.line, frame.source, frame.is_library) for frame in facts.frames] == [
        (40, "return torch.max_pool1d(input, 2, stride=0)", True),
        (9, "out = net(x)", False),
    ]
    call = next(operation for operation in facts.operations if operation.source == "stack")
    assert (call.name, call.arguments, call.keywords) == ("torch.max_pool1d", ("input", "2"), {"stride": "0"})
    facts = parse_facts(reformat(JAVA_TRACE))
    assert facts.frames == (
        StackFrame("Nd4j.java", 41, "org.nd4j.linalg.factory.Nd4j.create", is_library=True),
        StackFrame("Job.java", 7, "com.acme.Job.run"),
        StackFrame("Thread.java", 829, "java.lang.Thread.run", is_library=True),
    )
    assert facts.thread_count.value == 3


@pytest.mark.parametrize(
    "header",
    ["Cell In[3], line 2", "<ipython-input-3-ab> in <module>", "/tmp/ipykernel_4/35.py in <cell line: 0>()"],
)
def test_notebook_frames_quote_the_marked_line(header):
    (frame,) = parse_facts(f"{header}\n      1 x = 1\n----> 2 net.fit(x)\n").frames
    assert (frame.line, frame.function, frame.source, frame.is_library) == (
        2,
        "<module>",
        "net.fit(x)",
        False,
    )


def test_operations_are_read_from_prose_and_errors():
    facts = parse_facts(
        "Calling `nn.Conv1d(3, 4, kernel_size=(2,))` dies, as does a MaxPool2d layer. But `F.relu` works fine.\n"
        "java.lang.RuntimeException: Op [hashcode] execution failed"
    )
    assert [operation.name for operation in facts.operations] == ["nn.Conv1d", "MaxPool2d", "hashcode"]
    assert (facts.operations[0].arguments, facts.operations[0].keywords) == (
        ("3", "4"),
        {"kernel_size": "(2,)"},
    )


def test_counts_are_read():
    facts = parse_facts(
        "I call it from 8 threads, with 2 workers.\n"
        "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096000 bytes."
    )
    assert (facts.thread_count.value, facts.worker_count.value, facts.allocation_bytes.value) == (
        8,
        2,
        4096000,
    )


FRAGMENTS = [
    *(text for text, _ in SHAPE_EXAMPLES),
    TRACEBACK,
    JAVA_TRACE,
    "9" * 5000,
    "(",
    "\n",
    "`",
    "²",
    "٣x٣",
]


@settings(max_examples=200, derandomize=True)
@given(
    st.lists(st.sampled_from(FRAGMENTS + " ".join(FRAGMENTS).split(" ")) | st.text(max_size=5), max_size=12)
)
def test_arbitrary_text_is_read_without_raising(fragments):
    parse_facts(" ".join(fragments))


@pytest.mark.parametrize(
    "unit", ["a", "a.", "1x", "(1, ", "a = ", "shape (1, 2) of x and ", "at a.b\n", "int "]
)
def test_repetitive_text_is_read_in_bounded_time(unit):
    start = time.process_time()
    parse_facts((unit * (1000 // len(unit)) + "\n") * 20)
    assert time.process_time() - start < 3
