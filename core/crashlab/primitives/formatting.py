"""Formats lists and counts for use in sentences."""

from collections.abc import Sequence


def format_list(items: Sequence[str], conjunction: str = "and") -> str:
    """Return `items` as "a, b and c"."""
    return f" {conjunction} ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or plural, such as "1,024 bytes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_code_list(names: list[str], max_count: int = 20) -> str:
    """Format up to `max_count` of `names` as "`a`, `b` and `c`"."""
    quoted_names = [f"`{name[:80].replace('`', '')}`" for name in names[:max_count]]
    quoted_names += [f"{len(names) - max_count} more"] if len(names) > max_count else []
    return format_list(quoted_names)
