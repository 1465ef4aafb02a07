"""Renders results as sentences and Markdown."""
