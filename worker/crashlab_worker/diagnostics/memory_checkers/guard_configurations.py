"""The configurations of the guard-page allocator. Each detects errors that the others cannot."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True, kw_only=True)
class GuardConfiguration:
    """The `Options` of guard_allocator/guard.h, and whether the framework keeps its memory pools."""

    align_to_start: bool = False
    watch_padding: bool = False
    relax_alignment: bool = False
    watched_size: int = 0
    watched_offset: int = 0
    keeps_pools: bool = False

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that guard_allocator/startup.c reads."""
        return {
            f"CRASHLAB_GUARD_{name.upper()}": str(int(value))
            for name, value in vars(self).items()
            if value and name != "keeps_pools"
        }

    @property
    def can_break_valid_code(self) -> bool:
        """Whether a valid case may fail: a system call on a watched page, or an aligned load of a plain buffer."""
        return self != self.to_transparent()

    def to_transparent(self) -> Self:
        """Return a copy without the options that can break valid code."""
        return replace(self, watch_padding=False, relax_alignment=False, watched_size=0, watched_offset=0)


ALIGNED_TO_END = GuardConfiguration()
WITH_POOLS = GuardConfiguration(keeps_pools=True)
ALIGNED_TO_START = GuardConfiguration(align_to_start=True, watch_padding=True)
WITHOUT_PADDING = GuardConfiguration(relax_alignment=True)
