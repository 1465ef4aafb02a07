"""The worker's main function: start-up checks, signal handling and shutdown."""

import gc
import logging
import os
import signal
import threading
from contextlib import closing

from crashlab.primitives.errors import CouldNotRunError
from crashlab.service.broker import Broker
from crashlab.service.logs import configure_json_logging
from crashlab.service.scratch import create_scratch_directory
from crashlab.settings.schema import Settings
from crashlab.store.database import Database
from crashlab_worker.host.gpus.devices import check_health
from crashlab_worker.host.host import Host
from crashlab_worker.service.consumer import start_consumer
from crashlab_worker.service.gpu_monitor import GpuMonitor
from crashlab_worker.service.scheduler import RunScheduler

log = logging.getLogger(__name__)


def run_worker(settings: Settings) -> int:
    """Execute runs until stopped, and return the exit status.

    SIGTERM or SIGINT starts draining. A second signal requeues the active runs immediately.
    """
    settings.validate_groups("host", "service", "scheduler")
    configure_json_logging("worker")
    broker = Broker(settings.redis_url)
    with (
        closing(Database.open(settings.database_url)) as database,
        create_scratch_directory() as scratch_directory,
        Host(settings, use_warm_pool=True) as host,
    ):
        memory_limit_mechanism = host.verify_sandbox()
        retire_unusable_gpus(host)
        scheduler = RunScheduler(settings, host, database, broker, scratch_directory)
        gpu_monitor = GpuMonitor(host, settings.queues)
        stop_event, abort_event = threading.Event(), threading.Event()
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(
                signal_number,
                lambda *_: (abort_event if stop_event.is_set() else stop_event).set(),
            )
        consumer = start_consumer(broker, scheduler, settings.run_slots + settings.triage_slots)
        # Excludes imported objects from full garbage collections.
        gc.freeze()
        scheduler.start()
        log.info(
            "Ready", extra={"worker": scheduler.worker.model_dump(), "memory_cap": memory_limit_mechanism}
        )
        # Polled, because a signal handler that sets an event deadlocks with a `wait` in the same thread.
        while consumer.is_alive() and not stop_event.is_set():
            consumer.join(0.2)
            if reason := gpu_monitor.get_restart_reason():
                log.error("Exiting to be restarted: %s", reason)
                # Active runs would end as could_not_run, so they are requeued immediately.
                abort_event.set()
                break
        scheduler.drain(abort_event)
    return os.EX_OK if stop_event.is_set() else os.EX_TEMPFAIL


def retire_unusable_gpus(host: Host) -> None:
    """Retire each GPU that is faulty or inaccessible from a sandbox, as it would fail every CUDA run."""
    for gpu in host.gpus.in_service:
        try:
            check_health(gpu)
            host.verify_sandbox(gpu)
        except CouldNotRunError as error:
            host.gpus.retire_gpu(gpu, str(error))
