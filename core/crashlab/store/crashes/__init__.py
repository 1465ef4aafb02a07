"""Crashes and their occurrences: recording, search, merges and fingerprint migration."""
