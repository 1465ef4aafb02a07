"""Completes the Python code of a report."""
