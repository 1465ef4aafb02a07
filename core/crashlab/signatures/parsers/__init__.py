"""Parses stack traces, exceptions, exit statuses, fault addresses and symbols in logs."""
