"""The properties of an NVIDIA GPU that decide which cases and builds it can run."""

from pydantic import BaseModel, ConfigDict, Field


class GpuSpec(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    memory: int = Field(description="Bytes that CUDA programs can use, without the driver's reservation")
    compute_capability: tuple[int, int]
    cuda_version: tuple[int, int] = Field(description="The newest CUDA version that the driver supports")


# A GPU with a nominal 24 GiB provides about 23.6 GiB to CUDA programs.
MIN_USABLE_FRACTION = 0.97


class GpuRequirement(BaseModel):
    """The GPU that a run needs. Any GPU satisfies the default."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    memory: int = 0
    is_memory_required: bool = Field(default=False, description="The case sets `memory`, not only its report")
    compute_capability: tuple[int, int] | None = None
