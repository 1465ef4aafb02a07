"""Builds cases for reports that have no code, from the op, layer or data loader that they describe."""
