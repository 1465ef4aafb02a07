"""Validation, options and version parsing shared by the frameworks that run on Python."""
