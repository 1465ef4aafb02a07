import pytest

from crashlab.primitives.progress import Progress
from crashlab.validation.submissions import validate_submission
from crashlab_worker.trials.executor import TrialExecutor
from tests.fixtures.cases import DL4J_MODELS


@pytest.fixture(scope="module")
def run_trial(host):
    """A function that runs one trial of a DL4J case. A module's trials share a warm runner where possible."""
    with TrialExecutor(host, Progress()) as executor:

        def run_dl4j_trial(process_reuse="reused", files=None, use_data_limit=False, **fields):
            model = fields.get("model")
            model_files = {model: DL4J_MODELS / model} if isinstance(model, str) else {}
            submission = validate_submission(
                {"framework": "dl4j", **fields}, {**model_files, **(files or {})}
            )
            return executor.run_trial(submission, process_reuse, use_data_limit=use_data_limit)

        yield run_dl4j_trial
