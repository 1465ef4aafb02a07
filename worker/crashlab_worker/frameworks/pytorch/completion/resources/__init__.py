"""Stubs for the files that PyTorch reads and for what it downloads."""
