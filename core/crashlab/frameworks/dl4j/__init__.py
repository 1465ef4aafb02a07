"""Deeplearning4j: case validation, releases, report rules and crash messages."""
