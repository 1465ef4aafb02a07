"""Extracts a runnable case from a report's code, logs or model."""
