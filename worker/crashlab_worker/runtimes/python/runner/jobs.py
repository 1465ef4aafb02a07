"""The type of the job that the Python runner reads.

Python 3.6 has no TypedDict, so the definitions exist only for the type checker.
"""

from typing import TYPE_CHECKING, Any, Dict, List, Optional, Sequence, Tuple

# A statement's number, line, column and kind.
Probe = Tuple[int, int, int, str]

if TYPE_CHECKING:
    from typing import Literal, NotRequired, TypedDict

    from ...jobs import Job

    class TensorFields(TypedDict, total=False):
        shape: List[int]
        dtype: Optional[str]
        range: Optional[Tuple[float, float]]
        permute: Optional[List[int]]
        file: Optional[str]

    class OpFields(TypedDict):
        name: str
        args: List[Any]
        kwargs: Dict[str, Any]

    class PythonJob(Job):
        """A job for the Python runner. Exactly one of `script`, `op` and `model` is not None."""

        device: Literal["cpu", "cuda"]
        action: Literal["load", "infer", "train"]
        steps: int
        concurrency: int
        settings: Dict[str, Any]
        # None for a script whose case sets no seed.
        seed: Optional[int]
        script: Optional[str]
        op: Optional[OpFields]
        # A file name or a config, in the `model_format` that the framework's adapter detected.
        model: Any
        model_format: Optional[str]
        inputs: List[TensorFields]
        # Whether the job may run in a process that has already run the driver's warm-up.
        allows_prewarmed_process: bool
        test_runner: Optional[Literal["pytest", "unittest"]]
        statement_count: int
        # Without this key, a script runs with no instrumentation.
        probes: NotRequired[Sequence[Probe]]

    class ObserverSettings(TypedDict):
        """The settings with which each process of a script reports coverage and errors."""

        script_path: str
        flags_path: str
        framework_module: str
        probes: Sequence[Probe]

else:
    TensorFields = OpFields = PythonJob = ObserverSettings = dict
