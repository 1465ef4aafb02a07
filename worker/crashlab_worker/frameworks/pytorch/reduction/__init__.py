"""Reduction of the framework's model formats."""
