"""Reduction of DL4J models."""
