"""Parses, analyzes and edits Java and Python source."""
