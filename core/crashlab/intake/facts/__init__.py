"""Reads what a thread states about its data and its failure. The entry point is `reader.read_facts`."""
