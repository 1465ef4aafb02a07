"""The registry of live workers and their capabilities."""

from collections.abc import Sequence
from typing import get_args

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection, select

from crashlab.domain.case import Device
from crashlab.domain.gpus import GpuSpec
from crashlab.store.database import Database
from crashlab.store.schema.column_types import DatabaseTime
from crashlab.store.schema.tables import workers

DEVICES: tuple[Device, ...] = get_args(Device)

_SELECT_WORKERS = select(workers).order_by(workers.c.name)


class Worker(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    devices: tuple[Device, ...]
    memory: int
    gpus: tuple[GpuSpec, ...] = ()
    takes_triage: bool = True


def record_heartbeat(connection: Connection, worker: Worker) -> None:
    fields = {**worker.model_dump(), "heartbeat_at": DatabaseTime()}
    if not connection.execute(workers.update().where(workers.c.name == worker.name).values(fields)).rowcount:
        connection.execute(workers.insert().values(fields))


def list_live_workers(database: Database, timeout: float) -> list[Worker]:
    """Return the workers with a heartbeat in the last `timeout` seconds."""
    with database.connect() as connection:
        rows = connection.execute(_SELECT_WORKERS.where(workers.c.heartbeat_at > DatabaseTime() - timeout))
        return [Worker.model_validate(row._asdict()) for row in rows]


def delete_worker(database: Database, name: str) -> None:
    with database.begin_transaction() as connection:
        connection.execute(workers.delete().where(workers.c.name == name))


def delete_stale_workers(database: Database, timeout: float) -> None:
    with database.begin_transaction() as connection:
        connection.execute(workers.delete().where(workers.c.heartbeat_at < DatabaseTime() - timeout))


def select_queue(device: Device, live_workers: Sequence[Worker]) -> Device:
    """Return `device`, or `cpu` if no live worker has it. A CPU worker then reports the case's result on CPU."""
    return device if any(device in worker.devices for worker in live_workers) else "cpu"


def get_max_memory(device: Device, live_workers: Sequence[Worker]) -> int | None:
    """Return the largest memory limit available to a case for `device`, or None if no worker would accept it."""
    queue = select_queue(device, live_workers)
    return max((worker.memory for worker in live_workers if queue in worker.devices), default=None)
