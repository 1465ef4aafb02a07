"""Starts and supervises the processes of `crashlab serve`."""
