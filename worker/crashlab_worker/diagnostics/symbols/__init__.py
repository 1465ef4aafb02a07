"""Resolves a report's `library+offset` to a function in the release's own binary."""
