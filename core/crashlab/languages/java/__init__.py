"""Parses and analyzes Java source."""
