"""Defines the names that Python code leaves undefined, and calls what it leaves uncalled."""
