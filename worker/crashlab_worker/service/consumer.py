"""The Celery consumer, which passes each run offer to the scheduler."""

import threading

from crashlab.domain.case import Device
from crashlab.service.broker import TAKE_RUN_TASK, Broker
from crashlab_worker.service.scheduler import RunScheduler


def start_consumer(broker: Broker, scheduler: RunScheduler, slot_count: int) -> threading.Thread:
    """Start the consumer in a thread, so that the caller handles signals. It reconnects while Redis is down."""

    @broker.celery.task(name=TAKE_RUN_TASK, shared=False)
    def take_run(run_id: str, queue_name: Device, decline_count: int) -> None:
        scheduler.handle_offer(run_id, queue_name, decline_count)

    # The pool's threads look the task up in the default application.
    broker.celery.set_default()
    consumer = broker.celery.WorkController(
        hostname=scheduler.worker.name,
        queues=list(scheduler.worker.devices),
        pool="threads",
        # One extra thread forwards offers while every slot is busy.
        concurrency=slot_count + 1,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    thread = threading.Thread(target=consumer.start, name="celery", daemon=True)
    thread.start()
    return thread
