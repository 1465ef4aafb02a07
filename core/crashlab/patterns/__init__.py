"""The types and text utilities with which frameworks declare how to read their logs and reports."""
