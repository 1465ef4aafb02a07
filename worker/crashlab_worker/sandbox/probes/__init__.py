"""Standalone programs that test a sandbox or a GPU. They use only the standard library."""
