"""Tests that the real frameworks accept each reduced config."""

import pytest

from crashlab.validation.submissions import validate_submission
from tests.fixtures.cases import build_dl4j_case
from tests.fixtures.python_frameworks import PYTORCH, assert_passed
from tests.fixtures.reduction import PYTORCH_LAYERS, create_reducible


def list_candidates(submission):
    """Return the candidates with one layer removed, with either half removed, or with one layer's sizes halved."""
    reducible = create_reducible(submission)
    removals = [range(index, index + 1) for index in range(reducible.part_count)]
    removals += [range(reducible.part_count // 2), range(reducible.part_count // 2, reducible.part_count)]
    halved_sizes = {}
    for path, size in reducible.sizes.items():
        # Batch normalization cannot train on a batch of 1, so the batch size is kept.
        if path[:1] + path[-1:] != ("inputs", 0):
            halved_sizes.setdefault(path[:2], {})[path] = max(size.minimum, size.value // 2)
    return [
        candidate
        for candidate in (
            *map(reducible.remove_parts, removals),
            *map(reducible.with_sizes, halved_sizes.values()),
        )
        if candidate
    ]


def assert_candidates_pass(executor, submission, min_count, stride=1):
    candidates = list_candidates(submission)
    assert len(candidates) >= min_count
    for candidate in candidates[::stride]:
        assert_passed(executor.run_trial(candidate, "reused"))


@pytest.mark.parametrize(
    ("case", "min_count"),
    [
        (build_dl4j_case("images-nchw", [2, 3, 8, 8], action="train"), 8),
        (build_dl4j_case("images-nhwc", [2, 8, 8, 3], action="train"), 6),
        (build_dl4j_case("lstm-nwc", [2, 6, 3], action="train"), 4),
        (build_dl4j_case("two-outputs", [2, 6], [2, 5], action="train"), 10),
        (build_dl4j_case("keras-functional", [2, 4], action="train"), 2),
        ({**PYTORCH, "model": PYTORCH_LAYERS, "inputs": [[2, 4, 14, 14]], "action": "train", "steps": 2}, 12),
    ],
    ids=["nchw", "nhwc", "nwc", "graph", "keras on dl4j", "pytorch"],
)
def test_reduced_configs_are_valid(executor, case, min_count):
    assert_candidates_pass(executor, validate_submission(case), min_count)


def test_keras_archive_converts_to_config_with_valid_reductions(executor, keras_archive):
    config = next(create_reducible(keras_archive).iter_simplifications())
    assert create_reducible(config).part_count == 5
    assert_candidates_pass(executor, config, 9, stride=3)
