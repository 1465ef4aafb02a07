"""Switch builders that the Python frameworks share."""

from collections.abc import Iterator

from crashlab.domain.case import Case
from crashlab.domain.submission import Submission
from crashlab_worker.frameworks.switches import Switch
from crashlab_worker.host.machine import get_cpu_flags


def list_avx512_switches(case: Case) -> Iterator[Switch]:
    if case.device == "cpu" and "avx512f" in get_cpu_flags():
        is_disabled = case.settings.get("avx512") is False
        suspect = "the AVX2 kernels" if is_disabled else "the AVX-512 kernels"
        yield Switch(
            f"AVX-512 {'on' if is_disabled else 'off'}",
            {"settings": {"avx512": None if is_disabled else False}},
            suspect,
        )


def list_default_avx512_switches(case: Case) -> Iterator[Switch]:
    """Yield a switch that disables AVX-512, which most reporters' CPUs lack, unless `case` sets `avx512`."""
    if "avx512" not in case.settings:
        yield from list_avx512_switches(case)


def is_setting_relevant(submission: Submission, *keywords: str, override_text: str | None = None) -> bool:
    """Return whether a setting can affect `submission`.

    It always can for a model or an op. A script must contain one of `keywords`, and not `override_text`,
    with which it would apply the setting itself.
    """
    script = submission.script_text
    return script is None or (
        any(keyword in script for keyword in keywords) and not (override_text and override_text in script)
    )
