"""Reads the kernel's counters for this sandbox: its cgroup, if one is mounted, and its processes."""

import os

CGROUP_ROOT = "/sys/fs/cgroup"
KIB = 1024
_RESET_PEAK_RSS = "5"
_TICKS_PER_SECOND = 100


def _read_text(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _read_counters(path: str) -> dict[str, int]:
    rows = (line.split() for line in _read_text(path).splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows if len(row) > 1 and row[1].isdecimal()}


def _read_cgroup_value(name: str) -> int | None:
    text = _read_text(f"{CGROUP_ROOT}/{name}").strip()
    return int(text) if text.isdecimal() else None


def read_cgroup_memory_limit() -> tuple[int, int] | None:
    """Return the cgroup's version and memory limit, or None if there is no limit or swap can bypass it."""
    has_no_swap = not _read_counters("/proc/meminfo").get("SwapTotal")
    if (limit := _read_cgroup_value("memory.max")) and (
        has_no_swap or _read_cgroup_value("memory.swap.max") == 0
    ):
        return 2, limit
    limit = _read_cgroup_value("memory/memory.limit_in_bytes")
    if limit and (has_no_swap or _read_cgroup_value("memory/memory.memsw.limit_in_bytes") == limit):
        return 1, limit
    return None


def read_memory_events() -> dict[str, int]:
    return _read_counters(f"{CGROUP_ROOT}/memory.events") or _read_counters(
        f"{CGROUP_ROOT}/memory/memory.oom_control"
    )


def was_killed_at_limit(initial_events: dict[str, int]) -> bool:
    """Return whether the cgroup's own limit caused an OOM kill since `initial_events`.

    The kernel also kills when the whole machine is out of memory, which is not a crash of the case.
    """
    current_events = read_memory_events()
    if current_events.get("oom_kill") == initial_events.get("oom_kill"):
        return False
    # v2 counts how often this cgroup reached its limit. v1 provides only the peak usage.
    if "oom" in current_events:
        return current_events["oom"] > initial_events["oom"]
    peak = _read_cgroup_value("memory/memory.memsw.max_usage_in_bytes") or _read_cgroup_value(
        "memory/memory.max_usage_in_bytes"
    )
    return (peak or 0) > 0.9 * (_read_cgroup_value("memory/memory.limit_in_bytes") or 0)


def count_failed_forks() -> int:
    return (
        _read_counters(f"{CGROUP_ROOT}/pids.events") or _read_counters(f"{CGROUP_ROOT}/pids/pids.events")
    ).get("max", 0)


def list_workload_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdecimal() and name != "1"]


def list_workload_threads() -> list[tuple[int, int]]:
    """Return the process ID and thread ID of every thread except the supervisor's."""
    threads = []
    for pid in list_workload_pids():
        try:
            threads += [(pid, int(name)) for name in os.listdir(f"/proc/{pid}/task")]
        except OSError:
            pass
    return threads


def read_thread_times() -> dict[int, tuple[float, float]]:
    """Return each thread's seconds on a CPU and in a run queue. Empty without schedstat, as under gVisor."""
    return {
        thread_id: (int(fields[0]) / 1e9, int(fields[1]) / 1e9)
        for pid, thread_id in list_workload_threads()
        if (fields := _read_text(f"/proc/{pid}/task/{thread_id}/schedstat").split())
    }


def read_sandbox_cpu_seconds() -> float:
    """Return the CPU time of every process, including the supervisor and those that have been reaped."""
    rows = (_read_text(f"/proc/{pid}/stat").rpartition(") ")[2].split() for pid in (1, *list_workload_pids()))
    # utime, stime, cutime and cstime.
    return sum(int(ticks) for row in rows for ticks in row[11:15]) / _TICKS_PER_SECOND


def read_idle_seconds() -> dict[int, float]:
    """Return the idle time, including I/O wait, of each of the host's cores."""
    rows = (line.split() for line in _read_text("/proc/stat").splitlines()[1:] if line.startswith("cpu"))
    return {int(row[0].removeprefix("cpu")): (int(row[4]) + int(row[5])) / _TICKS_PER_SECOND for row in rows}


def _get_private_kib(status: dict[str, int]) -> int:
    return status.get("RssAnon", status.get("VmRSS", 0)) + status.get("VmSwap", 0)


class ResourceSample:
    """The usage of all processes except the supervisor.

    File-backed pages are reclaimable, so are counted separately.
    """

    def __init__(self) -> None:
        statuses = {pid: _read_counters(f"/proc/{pid}/status") for pid in list_workload_pids()}
        self.task_count = sum(status.get("Threads", 1) for status in statuses.values())
        self.file_backed_bytes = KIB * max(
            (status.get("RssFile", 0) for status in statuses.values()), default=0
        )
        self.shared_bytes = KIB * max((status.get("RssShmem", 0) for status in statuses.values()), default=0)
        self._pids = list(statuses)
        self.largest_process_bytes = KIB * max(map(_get_private_kib, statuses.values()), default=0)
        self.private_bytes = KIB * sum(map(_get_private_kib, statuses.values()))
        if self.private_bytes and not any("RssAnon" in status for status in statuses.values()):
            self._correct_for_gvisor()

    def _correct_for_gvisor(self) -> None:
        """Use gVisor's per-sandbox meminfo.

        Its VmRSS includes mapped files, and counts shared pages once per process.
        """
        meminfo = _read_counters("/proc/meminfo")
        anonymous_bytes = KIB * (meminfo["AnonPages"] - meminfo["Shmem"])
        self.file_backed_bytes = max(0, self.largest_process_bytes - anonymous_bytes)
        self.private_bytes = self.largest_process_bytes = min(self.private_bytes, anonymous_bytes)

    def measure_proportional_bytes(self) -> int:
        """Return `private_bytes` with the pages that forked processes share counted once. This is slower."""
        rollups = {pid: _read_counters(f"/proc/{pid}/smaps_rollup") for pid in self._pids}
        total_kib = 0
        for pid, rollup in rollups.items():
            # If a process exited or freed pages during the scan, its share is already in the later readings.
            private_kib = _get_private_kib(_read_counters(f"/proc/{pid}/status"))
            total_kib += min(private_kib, rollup.get("Pss_Anon", private_kib) + rollup.get("SwapPss", 0))
        return KIB * total_kib


def read_and_reset_peak_memory(pid: int) -> int:
    """Return the peak resident size of the live process `pid` since the previous call."""
    peak = KIB * _read_counters(f"/proc/{pid}/status").get("VmHWM", 0)
    try:
        with open(f"/proc/{pid}/clear_refs", "w") as file:
            file.write(_RESET_PEAK_RSS)
    except OSError:
        pass
    return peak
