"""Extraction of the archives attached to a report."""
