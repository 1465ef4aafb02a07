import itertools
import random

import pytest

from crashlab.domain.signature import Signature
from crashlab.validation.submissions import validate_submission
from crashlab_worker.triage.oracle import CrashOracle
from crashlab_worker.triage.variant_result import VariantResult

ORIGINAL = validate_submission({"framework": "dl4j", "op": "matmul", "inputs": ["2x3", "4x4"]})
VARIANT = ORIGINAL.with_fields(seed=1)


def build_signature(kind, op=None, message=None):
    return Signature(kind=kind, op=op, message=message, title=kind, fingerprint=f"{kind}-{op}-{message}")


OP_ERROR = build_signature("native_op_error", "matmul", "the shapes do not agree")


def build_oracle(simulate, target=OP_ERROR):
    """Return (oracle, list of its trial calls). `simulate(variant, is_warm)` returns a signature or an outcome."""
    calls = []

    def run_trial(variant, process_reuse):
        calls.append((variant, process_reuse))
        behavior = simulate(variant, process_reuse != "cold")
        outcome, signature = (behavior, None) if isinstance(behavior, str) else ("crashed", behavior)
        return VariantResult(outcome, signature, is_warm=process_reuse != "cold")

    return CrashOracle(run_trial, ORIGINAL, VariantResult("crashed", target)), calls


@pytest.mark.parametrize(
    ("behavior", "outcome"),
    [
        (OP_ERROR, "crashed"),
        (build_signature("native_op_error", "conv2d", "the shapes do not agree"), "different_crash"),
        (build_signature("access_violation", "matmul"), "different_crash"),
        ("passed", "passed"),
        ("timed_out", "timed_out"),
        ("could_not_run", "could_not_run"),
    ],
)
def test_only_target_crash_counts_and_results_are_cached(behavior, outcome):
    oracle, calls = build_oracle(lambda variant, _: OP_ERROR if variant is ORIGINAL else behavior)
    assert oracle.probe_variant(VARIANT).outcome == oracle.confirm_variant(VARIANT).outcome == outcome
    assert [process_reuse for variant, process_reuse in calls if variant is VARIANT] == ["reused", "cold"]
    call_count = len(calls)
    assert (
        oracle.probe_variant(ORIGINAL.with_fields(seed=1)).outcome
        == oracle.confirm_variant(VARIANT).outcome
        == outcome
    )
    assert len(calls) == call_count


@pytest.mark.parametrize(
    ("kind", "process_reuse"),
    [("exception", "reused"), ("native_op_error", "reused"), ("abort", "warm"), ("host_oom", "cold")],
)
def test_process_is_reused_only_for_recoverable_errors(kind, process_reuse):
    oracle, calls = build_oracle(lambda *_: build_signature(kind), build_signature(kind))
    assert oracle.probe_variant(VARIANT).crashed
    assert calls == [(VARIANT, process_reuse)]


def test_oom_kill_matches_allocation_failure_under_data_limit():
    oracle, _ = build_oracle(
        lambda *_: build_signature("oom_killed"), build_signature("host_oom", "conv3dnew", "std::bad_alloc")
    )
    assert oracle.probe_variant(VARIANT).crashed


def test_corruption_symptoms_of_original_case_count_as_one_crash():
    symptoms = [
        build_signature("access_violation", "col2im"),
        build_signature("abort", "free", "invalid pointer"),
    ]
    symptom_cycle = itertools.cycle(symptoms)
    oracle, _ = build_oracle(
        lambda variant, _: next(symptom_cycle) if variant is ORIGINAL else symptoms[1], symptoms[0]
    )
    oracle.sample_rate(5)
    assert (oracle.rate.crashed, oracle.rate.trials) == (5, 5)
    assert oracle.probe_variant(VARIANT).crashed


def test_oracle_falls_back_to_cold_when_warm_process_hides_crash():
    oracle, _ = build_oracle(lambda _, is_warm: "passed" if is_warm else OP_ERROR)
    assert oracle.probe_variant(VARIANT).crashed
    assert oracle.rate.crashed == oracle.rate.trials


def test_warm_pass_requires_cold_confirmation():
    oracle, _ = build_oracle(
        lambda variant, is_warm: "passed" if is_warm and variant is VARIANT else OP_ERROR
    )
    assert oracle.probe_variant(VARIANT).passed
    assert oracle.confirm_variant(VARIANT).crashed


def test_warm_only_crash_is_inconclusive():
    oracle, _ = build_oracle(
        lambda variant, is_warm: OP_ERROR if is_warm or variant is ORIGINAL else "passed"
    )
    assert oracle.probe_variant(VARIANT).crashed
    assert oracle.confirm_variant(VARIANT).outcome == "could_not_run"


@pytest.mark.parametrize("crash_rate", [0.2, 0.5])
def test_rare_crash_has_low_false_pass_rate(crash_rate):
    generator, false_pass_count = random.Random(0), 0
    for _ in range(200):
        oracle, _ = build_oracle(lambda *_: OP_ERROR if generator.random() < crash_rate else "passed")
        oracle.sample_rate(5)
        false_pass_count += oracle.confirm_variant(VARIANT).passed
    assert false_pass_count <= 6


@pytest.mark.parametrize(
    ("last_behavior", "outcome"),
    [
        (build_signature("access_violation", "free"), "crashed"),
        (build_signature("abort", "conv2d", "Check failed: rank == 4"), "different_crash"),
        ("passed", "passed"),
    ],
)
def test_corruption_recurs_with_any_symptom_except_failed_check(last_behavior, outcome):
    target = build_signature("access_violation", "matmul")
    behaviors = iter([target, target, last_behavior])
    oracle, calls = build_oracle(lambda *_: next(behaviors), target)
    assert (oracle.repeat_crash(VARIANT, "cold", 3).outcome, len(calls)) == (outcome, 3)
