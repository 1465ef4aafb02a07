"""The `crashlab` command line."""
