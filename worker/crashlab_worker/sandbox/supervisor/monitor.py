"""Samples a workload's resource usage until its job ends or exceeds a limit."""

import os
import select
import signal
import time
lazy from typing import Any

from . import counters, scratch
from .affinity import CoreAffinity
from .cpu_wait import CpuWaitMeter
from .transport import read_request, send_response
from .workload import Workload, signal_all_processes

SAMPLE_INTERVAL_SECONDS = 0.05
NO_CGROUP_SAMPLE_INTERVAL_SECONDS = 0.01
HEARTBEAT_INTERVAL_SECONDS = 0.25
# Reading smaps_rollup stalls the job's page faults, which dominate the run time of a short forked job.
EXACT_COUNT_DELAY_SECONDS = 0.5
STACK_DUMP_TIMEOUT_SECONDS = 5.0
STACK_DUMP_IDLE_SECONDS = 0.5
MAX_MEMORY_SAMPLES = 200
MAX_SCRATCH_FILES = 50_000


def open_child_wakeup_pipe() -> int:
    """Return a descriptor that becomes readable whenever a child exits."""
    read_descriptor, write_descriptor = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(write_descriptor, warn_on_full_buffer=False)
    return read_descriptor


class ResourceMonitor:
    """Enforces `limits` on one job. `limits["memory"]` is None if a cgroup enforces the memory limit."""

    def __init__(
        self, workload: Workload, limits: dict[str, Any], wakeup_descriptor: int, affinity: CoreAffinity
    ) -> None:
        self._workload, self._limits, self._wakeup_descriptor = workload, limits, wakeup_descriptor
        self._started_at = time.monotonic()
        self._affinity, self._cpu_wait = (
            affinity,
            CpuWaitMeter(limits["max_core_count"] or len(affinity.cores)),
        )
        self._initial_memory_events = counters.read_memory_events()
        self._initial_failed_forks = counters.count_failed_forks()
        self._initial_scratch_bytes = scratch.get_disk_usage("/tmp")[0]
        self._memory_samples: list[tuple[float, int]] = []
        self._seconds_per_sample = SAMPLE_INTERVAL_SECONDS
        self._peak_bytes = self._file_backed_bytes = self._scratch_bytes = 0
        self._is_over_memory_limit = False
        self._stop_reason: str | None = None
        self._poller = select.poll()
        for descriptor in (0, wakeup_descriptor, workload.output_descriptor):
            self._poller.register(descriptor, select.POLLIN)

    def monitor_job(self, end_event: str | None, job: bytes = b"") -> dict[str, Any]:
        """Send `job`, and return its resource report once it ends.

        A job ends when the process exits or, in a warm runner, when it emits `end_event`.
        """
        workload = self._workload
        interval = NO_CGROUP_SAMPLE_INTERVAL_SECONDS if self._limits["memory"] else SAMPLE_INTERVAL_SECONDS
        next_sample_at, unsent_bytes = self._started_at + interval / 2, memoryview(job)
        while workload.status is None and end_event not in workload.capture.latest_values:
            unsent_bytes = self._write_input(unsent_bytes, should_close=end_event is None)
            self._poll_descriptors(0.001 if unsent_bytes else next_sample_at - time.monotonic())
            if time.monotonic() >= next_sample_at:
                self._sample_resources()
                next_sample_at = time.monotonic() + interval
            if self._stop_reason or self._is_over_memory_limit:
                break
        seconds = time.monotonic() - self._started_at
        if self._stop_reason == "timeout":
            self._request_stack_dump()
        return self._finish_job(end_event, seconds)

    def _write_input(self, unsent_bytes: memoryview, should_close: bool) -> memoryview:
        try:
            unsent_bytes = (
                unsent_bytes[os.write(self._workload.input_descriptor, unsent_bytes) :]
                if unsent_bytes
                else unsent_bytes
            )
        except BlockingIOError:
            pass
        except BrokenPipeError:
            unsent_bytes = unsent_bytes[:0]
        if should_close and not unsent_bytes:
            self._workload.close_input()
        return unsent_bytes

    def _poll_descriptors(self, timeout: float) -> None:
        for descriptor, events in self._poller.poll(max(0.0, timeout) * 1000):
            if descriptor == 0:
                # `set_cores` is the only request that the worker sends during a job.
                self._affinity.set_cores(read_request()["cores"])
            elif descriptor == self._wakeup_descriptor:
                os.read(self._wakeup_descriptor, 4096)
            elif not self._workload.read_output() and events & select.POLLHUP:
                self._poller.unregister(descriptor)
        self._workload.reap_children()

    def _sample_resources(self) -> None:
        sample, limits = counters.ResourceSample(), self._limits
        elapsed_seconds = time.monotonic() - self._started_at
        self._check_counters()
        shared_bytes = max(sample.shared_bytes, self._scratch_bytes + scratch.get_disk_usage("/dev/shm")[0])
        used_bytes = sample.private_bytes + shared_bytes
        if sample.private_bytes > 1.05 * sample.largest_process_bytes:
            # Forked processes share pages. The slow, exact count is taken only if it could change the result.
            needs_exact_count = elapsed_seconds > EXACT_COUNT_DELAY_SECONDS or used_bytes > (
                limits["memory"] or used_bytes
            )
            used_bytes = shared_bytes + (
                sample.measure_proportional_bytes()
                if needs_exact_count and used_bytes > self._peak_bytes
                else sample.largest_process_bytes
            )
        self._file_backed_bytes = max(self._file_backed_bytes, sample.file_backed_bytes)
        self._record_memory(elapsed_seconds, used_bytes)
        self._is_over_memory_limit = bool(limits["memory"]) and used_bytes > limits["memory"]
        if self._is_near_process_limit(sample):
            self._stop_reason = "processes"
        elif self._workload.status is None and not self._stop_reason:
            self._check_timeout()

    def _check_timeout(self) -> None:
        """Stop the job at its timeout, which excludes the time lost to other load up to `max_cpu_wait`."""
        cpu_wait, limits, now = self._cpu_wait, self._limits, time.monotonic()
        deadline = self._started_at + limits["timeout"]
        if now > min(cpu_wait.updated_at + HEARTBEAT_INTERVAL_SECONDS, deadline + cpu_wait.total_seconds):
            cpu_wait.update(self._affinity.cores)
            send_response({"heartbeat": cpu_wait.total_seconds})
        if now > deadline + cpu_wait.total_seconds:
            self._stop_reason = "timeout"
        elif now > deadline + limits["max_cpu_wait"]:
            self._stop_reason = "overload"

    def _is_near_process_limit(self, sample: counters.ResourceSample) -> bool:
        """Return whether 90% of the process limit is used. Without a cgroup, failed forks cannot be counted."""
        return bool(sample.task_count >= 0.9 * self._limits["processes"])

    def _check_counters(self) -> None:
        size, file_count = scratch.get_disk_usage("/tmp")
        self._scratch_bytes = max(0, size - self._initial_scratch_bytes)
        if self._scratch_bytes >= self._limits["disk"] or file_count > MAX_SCRATCH_FILES:
            self._stop_reason = "disk"
        elif counters.count_failed_forks() > self._initial_failed_forks:
            self._stop_reason = "processes"
        elif self._workload.capture.total_bytes > self._limits["output"]:
            self._stop_reason = "output"

    def _record_memory(self, elapsed_seconds: float, used_bytes: int) -> None:
        self._peak_bytes = max(self._peak_bytes, used_bytes)
        samples = self._memory_samples
        if samples and elapsed_seconds - samples[-1][0] < self._seconds_per_sample:
            samples[-1] = (samples[-1][0], max(samples[-1][1], used_bytes))
            return
        samples.append((round(elapsed_seconds, 3), used_bytes))
        if len(samples) == MAX_MEMORY_SAMPLES:
            pairs = zip(samples[::2], samples[1::2], strict=True)
            self._memory_samples = [
                (first_sample[0], max(first_sample[1], second_sample[1]))
                for first_sample, second_sample in pairs
            ]
            self._seconds_per_sample *= 2

    def _request_stack_dump(self) -> None:
        if not self._workload.stack_signal:
            return
        capture = self._workload.capture
        initial_bytes = latest_bytes = capture.total_bytes
        signal_all_processes(signal.Signals[self._workload.stack_signal])
        deadline = time.monotonic() + STACK_DUMP_TIMEOUT_SECONDS
        last_output_at = time.monotonic()
        while self._workload.status is None and (now := time.monotonic()) < deadline:
            if capture.total_bytes > latest_bytes:
                latest_bytes, last_output_at = capture.total_bytes, now
            if latest_bytes > initial_bytes and now - last_output_at > STACK_DUMP_IDLE_SECONDS:
                return
            self._poll_descriptors(0.05)

    def _finish_job(self, end_event: str | None, seconds: float) -> dict[str, Any]:
        workload = self._workload
        self._check_counters()
        # A job can end before its first sample, or reach a limit between samples. Its children are still running.
        final_sample = counters.ResourceSample()
        self._file_backed_bytes = max(self._file_backed_bytes, final_sample.file_backed_bytes)
        if not self._stop_reason and self._is_near_process_limit(final_sample):
            self._stop_reason = "processes"
        event_values = workload.capture.latest_values
        is_runner_alive = (
            end_event in event_values
            and workload.status is None
            and not self._stop_reason
            and not self._is_over_memory_limit
        )
        resident_bytes = counters.read_and_reset_peak_memory(workload.pid) if is_runner_alive else 0
        # Processes started before the first job belong to the runner, and are preserved.
        if not (is_runner_alive and end_event == "ready"):
            workload.kill_processes(keep_runner=is_runner_alive)
        status = event_values.get("exit_status", {"code": 0}) if is_runner_alive else workload.status
        forked_peak_bytes = event_values.get("peak_memory")
        resident_bytes = max(
            resident_bytes,
            workload.peak_resident_bytes,
            forked_peak_bytes if isinstance(forked_peak_bytes, int) else 0,
        )
        return {
            "status": status,
            "seconds": seconds,
            "cpu_wait_seconds": self._cpu_wait.total_seconds,
            # The resident high-water mark covers spikes between samples.
            "peak_memory": max(self._peak_bytes, resident_bytes - self._file_backed_bytes),
            "oom_killed": self._is_over_memory_limit
            or counters.was_killed_at_limit(self._initial_memory_events),
            "stop_reason": self._stop_reason,
            "scratch_bytes": self._scratch_bytes,
            "memory_samples": self._memory_samples,
            "runner_alive": is_runner_alive and workload.status is None,
        }
