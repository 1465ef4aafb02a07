import pytest

from benchmarks.fault_injection import inject_faults


@pytest.mark.parametrize(("database", "component_count"), [("sqlite", 4), ("postgresql", 5)])
def test_no_run_is_lost_or_duplicated_when_each_component_is_killed(database, component_count):
    statistics = inject_faults(database, run_count=18, lease=5)
    assert len(set(statistics.killed_components)) == component_count
    assert (
        statistics.lost_count,
        statistics.duplicate_count,
        statistics.wrong_verdict_count,
        statistics.leaked_count,
    ) == (0, 0, 0, 0)
    assert statistics.restart_count
