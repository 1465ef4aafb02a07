"""Ranks workers' GPUs for a queued run, in SQL, so that a claim stays one statement."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, FromClause, and_, case, false, or_, true, tuple_

from crashlab.domain.gpu_ranking import build_gpu_rank, encode_architecture
from crashlab.domain.gpus import GpuRequirement, GpuSpec
from crashlab.store.runs.workers import Worker


def encode_requirement(requirement: GpuRequirement) -> dict[str, Any]:
    """Return `requirement` as values of the `runs` columns."""
    return {
        "gpu_memory": requirement.memory,
        "gpu_memory_required": requirement.is_memory_required,
        "gpu_architecture": encode_architecture(requirement.compute_capability),
    }


def build_best_worker_filter(
    runs: FromClause, worker: Worker, other_workers: Collection[Worker]
) -> ColumnElement[bool]:
    """Return a filter for the runs for which no eligible other worker has a better GPU than `worker`.

    The ranking is a total order, so at least one of the workers that can claim a run passes the filter.
    """
    return and_(
        true(),
        *(
            or_(
                runs.c.memory > other_worker.memory,
                false() if other_worker.takes_triage else runs.c.triage.is_not(None),
                *(
                    _build_sql_rank(runs, own_gpu) <= _build_sql_rank(runs, gpu)
                    for own_gpu in set(worker.gpus)
                ),
            )
            for other_worker in other_workers
            for gpu in set(other_worker.gpus) - set(worker.gpus)
        ),
    )


def _build_sql_rank(runs: FromClause, gpu: GpuSpec) -> ColumnElement[Any]:
    memory, is_memory_required, architecture = runs.c["gpu_memory", "gpu_memory_required", "gpu_architecture"]
    rank = build_gpu_rank(
        gpu,
        memory,
        is_memory_required,
        architecture,
        lambda condition, value: case((condition, value), else_=0),
    )
    return tuple_(*rank)
