"""The templates and generator of the standalone program."""
