from crashlab.validation.submissions import validate_submission
from crashlab_worker.reduction.search import ReductionSearch
from crashlab_worker.triage.program_selection import truncate_before_size_reduction
from tests.fixtures.reduction import create_reducible

LINEAR = {"layer": "Linear", "args": [30, 20]}
CASE = validate_submission({"model": ["ReLU", LINEAR, "Tanh"], "inputs": [[8, 30]], "steps": 5})


def test_heap_corruption_candidate_keeps_sizes_but_drops_layers_steps_and_batch():
    search = ReductionSearch(CASE, create_reducible, lambda candidate: "Linear" in str(candidate.config))
    search.run()
    assert search.best.input_elements == 1
    selected_history = truncate_before_size_reduction([reducible.submission for reducible in search.history])[
        -1
    ]
    assert (selected_history.config, selected_history.case.inputs[0].shape, selected_history.case.steps) == (
        [LINEAR],
        [1, 30],
        1,
    )
