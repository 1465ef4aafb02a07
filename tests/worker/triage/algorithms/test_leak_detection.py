import math
import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from crashlab.primitives.units import GiB, KiB, MiB
from crashlab_worker.triage.algorithms.leak_detection import MemorySample, detect_linear_growth


def detect_growth(get_memory, step_count=200, seed=0):
    noise = random.Random(seed)
    return detect_linear_growth(
        [MemorySample(step, int(get_memory(step)) + noise.randrange(512 * KiB)) for step in range(step_count)]
    )


@given(st.integers(MiB // 4, 100 * MiB), st.integers(0, GiB), st.integers(0, 1000))
def test_leak_is_measured_after_warmup(bytes_per_step, warmup_bytes, seed):
    growth = detect_growth(
        lambda step: GiB + min(step, 20) * warmup_bytes // 20 + step * bytes_per_step, seed=seed
    )
    assert growth.bytes_per_step == pytest.approx(bytes_per_step, rel=0.05)


def test_leak_is_detected_despite_periodic_garbage():
    assert detect_growth(
        lambda step: GiB + step * MiB + step % 10 * 20 * MiB
    ).bytes_per_step == pytest.approx(MiB, rel=0.15)


def test_six_samples_detect_large_leak():
    assert detect_growth(lambda step: step * GiB, step_count=6).bytes_per_step == pytest.approx(GiB, rel=0.01)


@example(180, GiB, 0)
@example(160, GiB, 1)
@given(st.integers(1, 180), st.integers(0, 8 * GiB), st.integers(0, 1000))
def test_memory_plateau_is_not_a_leak(plateau_step, size, seed):
    assert detect_growth(lambda step: GiB + min(step, plateau_step) * size // plateau_step, seed=seed) is None


@given(st.integers(1, 199), st.integers(0, 8 * GiB), st.integers(0, 1000))
def test_single_large_allocation_is_not_a_leak(allocation_step, size, seed):
    assert detect_growth(lambda step: GiB + size * (step >= allocation_step), seed=seed) is None


@given(st.integers(2, 40), st.integers(MiB, 100 * MiB))
def test_periodic_garbage_is_not_a_leak(period, size):
    assert detect_growth(lambda step: GiB + step % period * size) is None


def test_asymptotic_allocator_growth_is_not_a_leak():
    assert detect_growth(lambda step: GiB + 500 * MiB * (1 - math.exp(-step / 50))) is None
