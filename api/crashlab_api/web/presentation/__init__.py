"""Converts results to the values that templates display."""
