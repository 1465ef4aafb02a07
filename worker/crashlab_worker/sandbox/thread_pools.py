"""The environment variables that fit a process's thread pools to its cores.

OpenMP, MKL, OpenBLAS, TensorFlow, XLA and the JVM size their pools from the CPU affinity, so they need no count.
"""

import os
from collections.abc import Collection

from crashlab_worker.sandbox.protocol import Command
from crashlab_worker.sandbox.topology import get_physical_core

# A race needs two threads.
MIN_THREAD_COUNT = 2
# Another trial may start on the same cores at any time, and an idle thread that spins takes its CPU time.
# A case's GOMP_SPINCOUNT or KMP_BLOCKTIME takes precedence over OMP_WAIT_POLICY.
_PASSIVE_WAIT_VARIABLES = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}
_THREAD_COUNT_VARIABLES = (
    *("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "PJRT_NPROC"),
    # For a runner whose framework reads no variable.
    "CRASHLAB_THREAD_COUNT",
)


def build_thread_variables(command: Command, cores: Collection[int]) -> dict[str, str]:
    """Return the variables for `command` on `cores`. Those in `command.env` must override them."""
    variables = dict(_PASSIVE_WAIT_VARIABLES)
    if len(set(map(get_physical_core, cores))) < MIN_THREAD_COUNT and not command.cpus:
        # Without MKL_DYNAMIC, MKL and PyTorch reduce the count to that of the physical cores.
        variables |= dict.fromkeys(_THREAD_COUNT_VARIABLES, str(MIN_THREAD_COUNT)) | {"MKL_DYNAMIC": "FALSE"}
    elif len(cores) < (os.cpu_count() or 1):
        variables |= dict.fromkeys(command.core_count_variables, str(len(cores)))
    return variables
