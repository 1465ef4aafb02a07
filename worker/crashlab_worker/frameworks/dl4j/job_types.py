"""The job types that DL4J's part of the runner reads."""

from typing import NotRequired, TypedDict

from crashlab_worker.runtimes.jvm.jobs import JvmJob, TaskJob


class TensorSpec(TypedDict):
    """An array of zeros, unless it has a `range` or a `file`."""

    shape: list[int]
    # The name of an ND4J `DataType`, or None for the default of the model or op.
    dtype: str | None
    permute: list[int] | None
    # Uniform random values in [low, high), rounded down if `is_integer`.
    range: NotRequired[tuple[float, float]]
    is_integer: NotRequired[bool]
    # A `.npy` file, the byte offset of its data, and the order of that data.
    file: NotRequired[str]
    offset: NotRequired[int]
    fortran_order: NotRequired[bool]


class LabelFormat(TypedDict):
    classes_last: bool
    # Whether a label is a class index, and not a one-hot vector.
    sparse: bool


class InputMismatch(TypedDict):
    """The rejection to report if the first step fails without a fault."""

    field: str
    reason: str


class Dl4jJob(JvmJob):
    # Whether the extra jars may load native libraries, which JavaCPP must then be able to unpack.
    allow_extra_natives: bool


class ModelJob(Dl4jJob, TaskJob):
    model_kind: str | None
    config_file: str
    saved_model: str | None
    keras_training_config: str | None
    dtype: str | None
    workspaces: bool | None
    inputs: list[TensorSpec]
    # One label format for each output of the model.
    label_formats: list[LabelFormat]
    input_mismatch: InputMismatch | None


class OpJob(Dl4jJob, TaskJob):
    name: str
    iargs: list[int]
    targs: list[float]
    bargs: list[bool]
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
