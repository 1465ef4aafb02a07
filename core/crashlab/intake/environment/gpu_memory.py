"""Reads the memory capacity of the GPU on which the reported failure occurred."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from crashlab.intake.environment.gpu_mentions import GpuMention, ReportedGpus, read_outcome
from crashlab.patterns.report_text import ReportText
from crashlab.primitives.units import GiB, MiB, TiB, format_size, parse_size

_MIN_CAPACITY, _MAX_CAPACITY = 256 * MiB, TiB
_MAX_MATCHES = 64
_SIZE = r"(?P<size>\d{1,15}(?:\.\d{1,4})?(?: ?[mg]i?b)?)"
_STATED_SIZE = r"(?P<size>\d{1,3}(?:\.\d{1,2})? ?g(?:i?b)?|\d{4,6} ?mi?b)\b"


def _compile_patterns(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in patterns]


# PyTorch prints these only when an allocation fails, so they always describe the failing GPU.
_ALLOCATION_FAILURES = _compile_patterns(
    rf"has a total capaci?ty of\s{{1,9}}{_SIZE}",
    rf"gpu \d{{1,2}}; {_SIZE}\s{{1,9}}total\s{{1,9}}capaci?ty",
    rf"device limit {{1,20}}: {_SIZE}",
)
_DEVICE_DESCRIPTIONS = _compile_patterns(
    # TensorFlow
    rf"totalmemory: {_SIZE}",
    rf"devicememorysize: {_SIZE}",
    rf"total memory: {_SIZE}\s{{1,4}}free memory",
    rf"free memory/total memory: \d{{1,15}}/{_SIZE}",
    # ND4J's start-up line, and the table in DL4J's memory dump
    rf"cc: \[[\d.]{{3,4}}\]; total(?:/free)? memory: \[{_SIZE}",
    r"cc {2,40}total memory[^\n]{0,99}\n[^\n(]{0,120}\((?P<size>\d{9,13})\)",
    # torch.cuda.get_device_properties, Ultralytics and deviceQuery
    rf"minor=\d, total_memory={_SIZE}",
    rf"cuda:\d \([^\n,]{{1,60}}, {_SIZE}\)",
    r"total amount of global memory:[^\n(]{0,60}\((?P<size>\d{9,13}) bytes",
)
# The size of the BFC allocator's pool, which is less than the capacity.
_TENSORFLOW_POOLS = _compile_patterns(
    rf"device:gpu:\d with {_SIZE} memory", rf"device_type: \"gpu\"\s{{1,9}}memory_limit: {_SIZE}"
)
_XLA_POOL = re.compile(
    rf"xla backend (?:allocating|will use up to) {_SIZE} bytes on device \d{{1,2}} for bfc"
)
_BFC_STATISTICS = re.compile(
    rf"allocator \((?P<allocator>\w{{1,30}})\) ran out|limit: {{1,40}}{_SIZE}\s{{1,9}}inuse:"
)
_USES_JAX = re.compile(r"jaxlib|import jax|jax/_src|jaxruntimeerror")
_XLA_FRACTION = re.compile(r"client_mem_fraction\W{1,8}?(0?\.[1-9]\d{0,2})")
_DEFAULT_XLA_FRACTION = 0.75
# The memory that TensorFlow excludes from its pool, CUDA context included, by major compute capability.
_TENSORFLOW_OVERHEAD = {6: 900 * MiB, 7: 1450 * MiB, 8: 2150 * MiB, 9: 2500 * MiB}

_NVIDIA_SMI = _compile_patterns(
    r"mib / {1,6}(?P<size>\d{3,6}mib) \|", rf"fb memory usage\s{{1,40}}total +: {_SIZE}"
)
_MIG_PROFILE = re.compile(rf"mig [1-7]g\.{_STATED_SIZE}")
_NOT_A_CAPACITY = r"(?! (?:of )?(?:ram|system|host|cpu|ddr|used|free|in use|left|alloc|model|data|tensor))"
_SIZE_AFTER_NAME = re.compile(
    r"(?:[ -](?:sxm\d?|pcie|gpu|card|max-q|with|has|which|only)){0,3}[ ,(/-]{1,3}"
    + _STATED_SIZE
    + _NOT_A_CAPACITY
)
_SIZE_BEFORE_NAME = re.compile(rf"\b{_STATED_SIZE} \Z")
_STATED_SIZES = _compile_patterns(
    rf"(?:gpu|card) (?:with|has|that has|which has) (?:only |just )?{_STATED_SIZE}{_NOT_A_CAPACITY}",
    rf" (?:an?|my|our|the) {_STATED_SIZE} (?:nvidia |laptop |graphics )?(?:gpu|card)\b(?! (?:mem|buf|ten|all))",
    rf" (?:has|have|with) (?:only |just )?{_STATED_SIZE} (?:of )?(?:vram|gpu memory|video memory)"
    r"(?! (?:free|used|left))",
    rf"gpu model and memory[^\n]{{0,60}}?\b{_STATED_SIZE}{_NOT_A_CAPACITY}",
)


@dataclass(frozen=True)
class GpuCapacity:
    size: int
    reason: str


def read_capacity(
    report_text: ReportText, gpus: ReportedGpus, capability: tuple[int, int] | None
) -> GpuCapacity | None:
    """Read the capacity from framework messages, then nvidia-smi, then a stated size, then the GPU model."""
    printed_capacity = next(_find_sizes(report_text, _ALLOCATION_FAILURES), None) or next(
        _find_sizes(report_text, _DEVICE_DESCRIPTIONS, gpus), None
    )
    if printed_capacity:
        return printed_capacity
    # nvidia-smi truncates GPU names, so the failing GPU may be unidentifiable. Use the largest listed size,
    # because a limit that is too small could cause a false out-of-memory crash.
    listed_size = max(
        _find_sizes(report_text, _NVIDIA_SMI, gpus), key=lambda capacity: capacity.size, default=None
    )
    nominal_capacity = (
        next(_find_sizes(report_text, [_MIG_PROFILE], gpus), None)
        or listed_size
        or _read_stated_size(report_text, gpus)
        or _get_model_size(gpus.failing)
    )
    pool_size, estimate = _estimate_from_pool(report_text, gpus, capability) or (0, None)
    if estimate and not (nominal_capacity and pool_size < nominal_capacity.size < estimate.size):
        return estimate
    return nominal_capacity


def _find_sizes(
    report_text: ReportText, patterns: list[re.Pattern[str]], gpus: ReportedGpus | None = None
) -> Iterator[GpuCapacity]:
    """Yield the sizes that `patterns` match. If `gpus` is set, skip those of GPUs other than the failing one."""
    for pattern in patterns:
        for match in islice(report_text.find_all(pattern), _MAX_MATCHES):
            is_other_gpu = gpus and (
                gpus.describes_other_gpu(report_text, match)
                or read_outcome(report_text, *match.span("size")) == "works"
            )
            if not is_other_gpu and (size := _parse_capacity(match)):
                yield GpuCapacity(size, report_text.cite_match(match))


def _parse_capacity(match: re.Match[str] | None) -> int | None:
    size = parse_size(match["size"]) if match else 0
    return size if _MIN_CAPACITY <= size <= _MAX_CAPACITY else None


def _estimate_from_pool(
    report_text: ReportText, gpus: ReportedGpus, capability: tuple[int, int] | None
) -> tuple[int, GpuCapacity] | None:
    """Return the allocator's pool size, and the GPU capacity at which the framework creates a pool of that size."""
    xla_pool = next(_find_sizes(report_text, [_XLA_POOL], gpus), None)
    pool = (
        xla_pool
        or next(_find_sizes(report_text, _TENSORFLOW_POOLS, gpus), None)
        or _read_bfc_limit(report_text)
    )
    if not pool:
        return None
    if xla_pool or report_text.find(_USES_JAX):
        stated_match = report_text.find(_XLA_FRACTION)
        fraction = float(stated_match[1]) if stated_match else _DEFAULT_XLA_FRACTION
        reason = f"{pool.reason}, and XLA's pool is {fraction:.0%} of the GPU's memory"
        return pool.size, GpuCapacity(int(pool.size / fraction), reason)
    overhead = _TENSORFLOW_OVERHEAD[min(max(capability[0], 6), 9) if capability else 8]
    reason = f"{pool.reason}, and TensorFlow leaves about {format_size(overhead)} out of its pool"
    return pool.size, GpuCapacity(pool.size + overhead, reason)


def _read_bfc_limit(report_text: ReportText) -> GpuCapacity | None:
    """Read the BFC limit of a GPU allocator. Host allocators print the same statistics and are skipped."""
    allocator = "gpu_0_bfc" if "gpu_0_bfc" in report_text.lower else ""
    for match in islice(report_text.find_all(_BFC_STATISTICS), _MAX_MATCHES):
        if match["allocator"]:
            allocator = match["allocator"]
        elif re.fullmatch(r"gpu_\d+_bfc", allocator) and (size := _parse_capacity(match)):
            return GpuCapacity(size, f"the BFC allocator's limit is {format_size(size)}")
    return None


def _read_stated_size(report_text: ReportText, gpus: ReportedGpus) -> GpuCapacity | None:
    stated_match = next(_find_sizes_beside_name(report_text, gpus), None) or next(
        _find_sizes(report_text, _STATED_SIZES, gpus), None
    )
    if not stated_match or stated_match.size < GiB:
        return None
    # Map a nominal size to the GPU model's usable size. For example, a "16 GB" T4 provides 15 GiB.
    model_sizes = gpus.failing.model.memory_sizes if gpus.failing else ()
    actual = next(
        (size for size in model_sizes if 0.9 * stated_match.size <= size <= stated_match.size),
        stated_match.size,
    )
    return GpuCapacity(actual, stated_match.reason)


def _find_sizes_beside_name(report_text: ReportText, gpus: ReportedGpus) -> Iterator[GpuCapacity]:
    for mention in gpus.mentions:
        if gpus.failing and mention.model == gpus.failing.model and mention.outcome != "works":
            match = _SIZE_AFTER_NAME.match(report_text.lower, mention.end) or _SIZE_BEFORE_NAME.search(
                report_text.lower, max(0, mention.start - 12), mention.start
            )
            if size := _parse_capacity(match):
                yield GpuCapacity(size, f"the text gives the {mention.reported_name} {format_size(size)}")


def _get_model_size(gpu: GpuMention | None) -> GpuCapacity | None:
    """Return the model's largest memory size, since a smaller one could cause a false out-of-memory crash."""
    if not gpu or not gpu.model.memory_sizes:
        return None
    *smaller_sizes, size = gpu.model.memory_sizes
    return GpuCapacity(
        size, f"the {gpu.reported_name} has {'at most ' if smaller_sizes else ''}{format_size(size)}"
    )
