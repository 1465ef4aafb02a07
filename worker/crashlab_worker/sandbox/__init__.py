"""Runs submitted code in isolation: a Docker or bubblewrap backend, with the same supervisor inside."""
