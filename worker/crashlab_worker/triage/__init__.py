"""Triage: each step varies one property of a case, and the oracle determines whether the same crash occurs."""
