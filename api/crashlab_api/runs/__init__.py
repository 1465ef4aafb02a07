"""The REST API for runs: submission, status, events and file downloads."""
