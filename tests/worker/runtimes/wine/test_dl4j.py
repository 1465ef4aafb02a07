import pytest

from crashlab.cases.case_loader import load_path
from crashlab.primitives.progress import Progress
from crashlab.primitives.units import MiB
from crashlab_worker.pipeline.run import run_case
from tests.fixtures.cases import REPRO_CASES

# Outside the sweep, repro_cases/windows-access-violation and its control cover DL4J under Wine.
pytestmark = pytest.mark.sweep

WINDOWS = {"framework": "dl4j", "version": "1.0.0-M2.1", "os": "windows", "trials": 1}


@pytest.fixture(autouse=True)
def _wine_installation(host, require_wine):
    require_wine(host)


def test_script_compiles_and_prints_stack_on_timeout(run_until_timeout):
    script = """
        public class Repro {
            static void stuck() throws Exception { Thread.sleep(600_000); }
            public static void main(String[] args) throws Exception { stuck(); Nd4j.ones(1); }
        }
    """
    result = run_until_timeout(
        {**WINDOWS, "script": script.replace("600_000", "0")}, {**WINDOWS, "script": script}
    )
    assert (result.verdict, result.environment.os) == ("timed_out", "windows"), result.summary
    assert any("stuck" in frame for frame in result.stack)


def test_op_passes_and_reports_jvm_memory(run_case_trial):
    trial = run_case_trial(WINDOWS, op="tanh", inputs=[{"shape": [8192, 8192]}], limits={"timeout": "5m"})
    assert trial.outcome_name == "passed", f"{trial.reason}\n{trial.execution.output}"
    assert 256 * MiB < trial.runner_report.steps[-1].memory <= trial.execution.peak_memory * 1.1


def test_mapped_workspace_unsupported_by_wine_is_reproduced_on_linux(host):
    case_directory = REPRO_CASES / "002-mmap-workspace"
    result = run_case(load_path(case_directory, {"os": "windows"}, {}), host, Progress()).result
    assert (result.verdict, result.match, result.environment.os) == ("reproduced", "equivalent", "linux")
    assert any("MMAP failed" in difference for difference in result.differences)
