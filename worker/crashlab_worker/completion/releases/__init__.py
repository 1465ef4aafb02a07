"""Ranks the releases that a report may be about, before any is installed."""
