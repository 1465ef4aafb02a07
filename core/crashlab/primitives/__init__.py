"""Errors, units, files, serialization and cancellation. No module here depends on cases or frameworks."""
