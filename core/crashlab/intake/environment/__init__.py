"""Reads the reporter's machine, device, limits and crash rate from a report."""
