"""Runs: their records, queue, files, events, workers and retention."""
