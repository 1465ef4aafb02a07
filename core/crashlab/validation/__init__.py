"""Turns a user's case document and files into a validated `Submission`."""
