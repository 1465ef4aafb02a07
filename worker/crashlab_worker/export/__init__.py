"""Exports a crash as a case directory, a standalone program and a Markdown summary."""
