"""Completes the PyTorch code of a report."""
