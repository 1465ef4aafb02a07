"""Parses and analyzes Python source."""
