"""Finds the code snippets in a report and assembles them into a script."""
