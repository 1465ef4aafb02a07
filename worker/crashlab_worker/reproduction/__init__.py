"""Runs the trials that a verdict needs, and builds the result from them."""
