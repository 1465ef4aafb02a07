import subprocess
import sys
from contextlib import ExitStack
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab_worker.host import core_allocator
from crashlab_worker.host.core_allocator import CoreAllocator
from crashlab_worker.sandbox.backends import cgroup

LEASE_SCRIPT = """
import sys
from pathlib import Path
from crashlab_worker.host.core_allocator import CoreAllocator
with CoreAllocator(range(2), Path(sys.argv[1])).lease_cores(1) as lease:
    print(*lease.claim.cores, flush=True)
    input()
"""


def test_share_shrinks_and_grows_with_other_trials(tmp_path):
    allocator = CoreAllocator(range(8), tmp_path)
    with allocator.lease_cores() as first_lease:
        assert len(first_lease.claim.cores) == 8
        with allocator.lease_cores() as second_lease:
            assert first_lease.rebalance() == set(range(8)) - second_lease.claim.cores
        assert (len(first_lease.rebalance()), first_lease.min_core_count) == (8, 4)
    assert list(tmp_path.iterdir()) == []


@given(core_count=st.integers(1, 16), trial_count=st.integers(1, 10))
def test_cores_are_shared_only_to_give_each_trial_two(tmp_path_factory, core_count, trial_count):
    directory = tmp_path_factory.mktemp("cores")
    with ExitStack() as stack:
        # Each allocator stands for one process.
        leases = [
            stack.enter_context(CoreAllocator(range(core_count), directory).lease_cores())
            for _ in range(trial_count)
        ]
        for lease in leases * 2:
            lease.rebalance()
        shares = [lease.claim.cores for lease in leases]
    assert min(map(len, shares)) >= min(2, core_count)
    assert len(set().union(*shares)) == min(core_count, sum(map(len, shares)))


@pytest.mark.parametrize(("fixed_count", "expected_count"), [(1, 1), (3, 3), (64, 4)])
def test_fixed_count_is_independent_of_load(tmp_path, fixed_count, expected_count):
    allocator = CoreAllocator(range(4), tmp_path)
    with allocator.lease_cores(), allocator.lease_cores(), allocator.lease_cores(fixed_count) as lease:
        assert len(lease.rebalance()) == expected_count


def test_free_slots_exclude_running_trials_but_not_warmups(tmp_path):
    allocator = CoreAllocator(range(8), tmp_path)
    with allocator.lease_cores(), allocator.lease_cores(2), allocator.lease_cores(is_background=True):
        assert [allocator.count_free_slots(fixed_count) for fixed_count in (None, 2, 64)] == [5, 2, 0]


def test_claim_of_other_process_lasts_until_it_is_killed(tmp_path):
    allocator = CoreAllocator(range(2), tmp_path)
    argv = [sys.executable, "-c", LEASE_SCRIPT, tmp_path]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        other_core = int(process.stdout.readline())
        with allocator.lease_cores(1) as lease:
            assert lease.claim.cores == {1 - other_core}
        process.kill()
    assert (allocator.count_free_slots(None), list(tmp_path.iterdir())) == (2, [])


def test_delayed_trial_moves_to_idle_core(tmp_path, monkeypatch):
    idle_seconds = count(step=100)
    with CoreAllocator(range(4), tmp_path).lease_cores(1) as lease:
        (busy_core,) = lease.claim.cores
        idle_core = (busy_core + 2) % 4
        monkeypatch.setattr(core_allocator, "read_idle_seconds", lambda: {idle_core: next(idle_seconds)})
        assert lease.rebalance() == {busy_core}
        assert lease.rebalance(wait_seconds=100) == lease.rebalance() == {idle_core}


def test_unwritable_claim_directory_does_not_prevent_lease(tmp_path):
    (tmp_path / "file").touch()
    with CoreAllocator(range(2), tmp_path / "file/cores").lease_cores() as lease:
        assert lease.claim.cores == {0, 1}


@pytest.mark.parametrize(
    ("fixed_count", "min_share", "expected_count"), [(None, 6, 6), (None, 64, 8), (1, 6, 1)]
)
def test_min_share_applies_under_load_unless_count_is_fixed(tmp_path, fixed_count, min_share, expected_count):
    allocator = CoreAllocator(range(8), tmp_path)
    with allocator.lease_cores(), allocator.lease_cores(fixed_count, min_share) as lease:
        assert len(lease.rebalance()) == expected_count


@pytest.mark.parametrize(
    ("controllers", "files", "expected_slot_count"),
    [
        ("", {"cpu.max": "250000 100000\n", "worker/cpu.max": "max 100000\n"}, 2),
        ("", {"worker/cpu.max": "50000 100000\n"}, 1),
        ("", {"worker/cpu.max": "max 100000\n"}, 64),
        ("cpu,cpuacct", {"cpu.cfs_quota_us": "300000\n", "cpu.cfs_period_us": "100000\n"}, 3),
        ("cpu", {"cpu.cfs_quota_us": "-1\n", "cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_cpu_quota_limits_free_slots(tmp_path, monkeypatch, controllers, files, expected_slot_count):
    (tmp_path / "worker").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cgroup, "get_cgroup_directories", lambda: {controllers: tmp_path / "worker"})
    allocator = CoreAllocator(range(64), tmp_path / "cores", cgroup.get_inherited_cpu_quota())
    assert allocator.count_free_slots(None) == expected_slot_count
