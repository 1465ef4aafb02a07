"""Launches a runner under gdb: in batch mode for a crash's native stack, or for `crashlab debug`."""
