"""Exports a DL4J case as a Maven project."""
