import pytest

from crashlab_worker.completion.fault_lines import find_reporter_lines, is_fault_in_lines, read_stack_lines
from crashlab_worker.frameworks.dl4j.scripts.conventions import SCRIPT_CONVENTIONS
from crashlab_worker.runtimes.jvm.scripts.probes import add_probes
from crashlab_worker.trials.verification.coverage import Coverage

REPORTER_CODE = "INDArray a = loadArray();\na.mmul(a);\n"
PROGRAM = """\
class Repro {
    static INDArray loadArray() {
        INDArray values = Nd4j.rand(3, 3);
        return values;
    }
    public static void main(String[] args) {
        INDArray a = loadArray();
        for (int i = 0; i < 100; i++) {
            a.mmul(a);
        }
    }
}
"""


def test_reporter_lines_match_despite_indentation_and_quote_changes():
    script = 'x = 1\nfor _ in range(3):\n    print("a", x)\nmodel.fit(x)  # added call\n'
    assert find_reporter_lines(script, ["print('a', x)\n"]) == {3, 4}


def test_stack_of_faulting_thread_takes_precedence():
    output = (
        'Thread 0x02 (most recent call first):\n  File "/tmp/case/repro.py", line 9 in wait\n\n'
        'Current thread 0x01 (most recent call first):\n  File "/lib/ops.py", line 70 in run\n'
        '  File "/tmp/case/repro.py", line 3 in work\n  File "/tmp/case/repro.py", line 5 in <module>\n'
    )
    assert read_stack_lines(output, "repro.py") == (3, 5)


@pytest.mark.parametrize(
    ("running_lines", "completed_lines", "expected"),
    [
        pytest.param({3, 7}, set(), False, id="in a stub that the reporter calls"),
        pytest.param({8, 9}, {3, 4, 7}, True, id="in the first iteration"),
        pytest.param({8}, {3, 4, 7, 9}, True, id="in a later iteration"),
        pytest.param(set(), set(), False, id="before any statement"),
    ],
)
def test_probes_locate_fault_without_stack(running_lines, completed_lines, expected):
    _, outline = add_probes(PROGRAM, frozenset({"Nd4j", "INDArray"}), SCRIPT_CONVENTIONS)
    reached, completed = (
        frozenset(statement.number for statement in outline.statements if statement.line in lines)
        for lines in (running_lines | completed_lines, completed_lines)
    )
    reporter_lines = find_reporter_lines(PROGRAM, [REPORTER_CODE])
    assert is_fault_in_lines((), Coverage(outline, reached, completed), reporter_lines) is expected
