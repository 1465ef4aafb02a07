"""Stubs for a script's external dependencies: files, downloads, arguments, environment variables and packages."""
