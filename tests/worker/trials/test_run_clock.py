from types import SimpleNamespace

import pytest

from crashlab_worker.trials import run_clock


@pytest.mark.parametrize(("reported_seconds", "expected_seconds"), [(4, 60), (1e6, 20)])
def test_reported_cpu_wait_slows_clock_by_bounded_factor(monkeypatch, reported_seconds, expected_seconds):
    current_time = 0
    monkeypatch.setattr(run_clock, "time", SimpleNamespace(monotonic=lambda: current_time))
    clock = run_clock.RunClock()
    for _ in range(10):
        with clock.track_trial():
            current_time += 10
            clock.exclude_cpu_wait(reported_seconds)
    assert clock.read_time() == pytest.approx(expected_seconds)
