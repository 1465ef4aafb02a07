"""Computes which runs a worker can accept, from its current claims and the other live workers."""

from collections.abc import Collection, Sequence

from crashlab.settings.schema import Settings
from crashlab.store.runs.queue import Claim, WorkerCapacity
from crashlab.store.runs.workers import DEVICES, Worker, select_queue
from crashlab_worker.runtimes.limits import DEFAULT_MEMORY_BYTES


def compute_capacity(
    worker: Worker,
    gpu_count: int,
    claims: Collection[Claim],
    live_workers: Sequence[Worker],
    settings: Settings,
) -> WorkerCapacity:
    devices = {device for device in DEVICES if select_queue(device, live_workers) in worker.devices}
    # A run that waits for a GPU here would occupy a slot, while another worker's GPU might be free.
    if "cuda" in worker.devices and sum(claim.device == "cuda" for claim in claims) >= gpu_count:
        devices.discard("cuda")
    triage_count = sum(claim.triage is not None for claim in claims)
    return WorkerCapacity(
        devices,
        free_memory=max(0, worker.memory - sum(claim.memory or DEFAULT_MEMORY_BYTES for claim in claims)),
        accepts_run=len(claims) - triage_count < settings.run_slots,
        accepts_triage=triage_count < settings.triage_slots,
        other_gpu_workers=frozenset(
            other for other in live_workers if worker.gpus and other.gpus and other != worker
        ),
    )
