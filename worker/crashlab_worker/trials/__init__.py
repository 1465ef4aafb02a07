"""Executes one case in a sandbox, and classifies the outcome."""
