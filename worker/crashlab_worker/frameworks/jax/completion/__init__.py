"""Completes the JAX code of a report."""
