"""The job: the JSON object that specifies what a runner executes."""

from typing import TypedDict


class Job(TypedDict, total=False):
    """The keys that code outside a runtime sets. Each runtime's job type extends this one."""

    # The case's GPU memory limit and the GPU's capacity, in bytes.
    gpu_memory: int | None
    gpu_total_memory: int
    # Whether to print the native stack at a fatal signal.
    native_stack: bool
    # Whether to turn off the memory pools that the framework configures through its API.
    disable_memory_pools: bool
    # Environment variables that a forking runner sets in the job's process, after the framework's import.
    variables: dict[str, str]
