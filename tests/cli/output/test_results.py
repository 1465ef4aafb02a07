from crashlab.domain.result import Result
from crashlab_cli.output.results import print_result
from tests.api.web.samples import FINDINGS


def test_print_result_shows_memory_error_and_status_match(capsys):
    print_result(
        Result(verdict="reproduced", match="status", summary="It crashed.", findings=FINDINGS), False
    )
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "REPRODUCED (status)"
    assert {
        "Memory error use after free (write), found by guard allocator",
        "Accessed at sd::ops::conv1d_bp::validateAndExecute",
        "Allocated at sd::DataBuffer::allocatePrimary",
        "Freed at sd::DataBuffer::deletePrimary",
        "Not tried 1.0.0-beta2",
    } <= set(lines)
