"""Runs a submission from end to end: archive extraction, reproduction, triage and the CPU fallback."""
