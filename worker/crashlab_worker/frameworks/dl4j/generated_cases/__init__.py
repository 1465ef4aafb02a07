"""Builds DL4J cases for a report that names an op or a layer, but has no code."""
