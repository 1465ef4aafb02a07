import pytest

from crashlab.cases.release_changes import move_to_release
from crashlab.validation.submissions import validate_submission

DL4J_OP = {"op": "relu", "inputs": ["2x3"]}
LAYERS = {"model": [{"layer": "Conv2d", "args": [3, 8, 3]}], "inputs": ["1x3x8x8"]}


@pytest.mark.parametrize(
    ("version", "build", "target_version", "expected_builds"),
    [
        ("beta7", None, "1.0.0-M2.1", [None, "onednn"]),
        ("beta7", "avx2", "1.0.0-M1", ["avx2", "onednn-avx2"]),
        ("M2", "onednn-avx2", "1.0.0-beta7", ["avx2"]),
        ("M2", "compat", "1.0.0-M1", [None]),
        ("M2", None, "1.0.0-M2.1", [None]),
    ],
)
def test_build_maps_to_successor_builds(version, build, target_version, expected_builds):
    submission = validate_submission({**DL4J_OP, "version": version, "build": build})
    assert [
        moved_submission.case.build for moved_submission in move_to_release(submission, target_version)
    ] == expected_builds


def test_packages_move_with_the_release():
    java = validate_submission(
        {**DL4J_OP, "version": "M2", "packages": ["org.datavec:datavec-api:1.0.0-M2", "a:b:1.0"]}
    )
    moved_submission = move_to_release(java, "1.0.0-M2.1")[0]
    assert moved_submission.case.packages == ["org.datavec:datavec-api:1.0.0-M2.1", "a:b:1.0"]
    python = validate_submission(
        {**LAYERS, "version": "1.7.0", "runtime": "3.6", "packages": ["torchvision==0.8.1"]}
    )
    moved_submission = move_to_release(python, "2.5.1")[0]
    assert (moved_submission.case.packages, moved_submission.case.runtime) == (["torchvision"], None)


@pytest.mark.parametrize(("runtime", "expected"), [(None, None), ("8", "11"), ("17", "17")])
def test_jdk_is_raised_to_release_minimum(runtime, expected):
    submission = validate_submission({**DL4J_OP, "version": "M2", "runtime": runtime})
    assert move_to_release(submission, "1.0.0-M2.1")[0].case.runtime == expected


@pytest.mark.parametrize(
    ("module", "build", "expected"),
    [("torch", "cu117", None), ("torch", "cpu", "cpu"), ("jax", "cuda12", "cuda12")],
)
def test_python_build_is_preserved_unless_release_specific(module, build, expected):
    device = "cpu" if build == "cpu" else "cuda"
    submission = validate_submission({"script": f"import {module}\n", "build": build, "device": device})
    assert move_to_release(submission, "9.0.0")[0].case.build == expected
