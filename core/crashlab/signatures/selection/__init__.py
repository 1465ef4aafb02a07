"""Selects the failure that is the crash, and extracts its message, op and allocation size."""
