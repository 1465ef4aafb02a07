"""Completes the TensorFlow code of a report."""
