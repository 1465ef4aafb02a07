import textwrap

import pytest

from crashlab import signatures
from crashlab.domain.evidence import Evidence
from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.trials.executor import TrialExecutor


@pytest.fixture(scope="module")
def run_script(host):
    """A function that runs one trial of the script `prelude + text`. A module's trials share a warm runner."""
    with TrialExecutor(host, Progress()) as executor:

        def run_script_trial(
            release, text, prelude="", report=None, files=None, process_reuse="reused", **fields
        ):
            name = "Repro.java" if release["framework"] == "dl4j" else "repro.py"
            files = {name: (prelude + textwrap.dedent(text).lstrip("\n") + "\n").encode(), **(files or {})}
            executor.reported = report and signatures.classify_crash(Evidence(report))
            if report:
                files["report.txt"], fields["report"] = report.encode(), "report.txt"
            return executor.run_trial(
                validate_submission({**release, "script": name, **fields}, files), process_reuse
            )

        yield run_script_trial
